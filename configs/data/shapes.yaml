# Generated fish, labelled by body part.
name: shapes
kind: shapes
test_size: 0.2
val_size: 0.1
split_seed: 0
folds: null
