folds: 5 # The test images are dealt to these, by source picture.
rounds: null # How many of them are tested, each by a detector of its own. Null is all.
validation_share: 0.15 # Of the other folds' pictures. They fix the threshold.
separator: . # Files whose names agree up to the last one are of one picture, as a_1 and a_2 with _.
shuffle_labels: false # A control, whose P_E must be near 0.5.
