name: qm7
kind: qm7
test_size: 1500
val_size: 0.1 # of the rest
split_seed: 0 # draws one test set for all seeds
folds: null
