"""ALIS (Chang, IEEE Access 2020): RS embedding against a generator's synthetic bit-plane."""
