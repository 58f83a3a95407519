# Your own extxyz or sdf file.
name: null # by default the file's name and the target
kind: molecules
path: ???
target: ??? # the property to predict, or a list
unit: "" # only a label: values are never converted
group: null # a property whose equal values stay on one side of the split
test_size: 0.2
val_size: 0.1
split_seed: 0
folds: null # a number: cross-validate, in place of test_size
