# Any set in the TU format. Give its name or its path.
name: null # as the collection spells it; with a path, only a label
kind: tu
path: null # a folder or zip file
test_size: 0.2
val_size: 0.1
split_seed: 0
folds: null # a number: cross-validate, in place of test_size
