train: high # a level, or a list of levels at which every batch is shown
stages: null # each listed level's share of the epochs, as in [3,1], to train on one after the other
infer: null # every level
