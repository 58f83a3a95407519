# Your own extxyz or sdf file.
name: null # by default the file's name and the target
kind: molecules
path: ???
target: ??? # the property to predict
unit: "" # only a label: values are never converted
test_size: 0.2
val_size: 0.1
split_seed: 0
