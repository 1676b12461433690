# Tests no baseline, where the method names one.
