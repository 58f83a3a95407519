# Your own folder of OFF, OBJ or PLY files.
name: null # by default the folder's name
kind: meshes
path: ???
task: null # classification or regression; null is classification, unless a label has a fraction
unit: "" # of the values; only a label
test_size: 0.2
val_size: 0.1
split_seed: 0
folds: null # a number: cross-validate, in place of test_size
