# Your own PyG graphs. Further keys, as in +data.n=1000, go to the function.
name: null # by default the source
kind: graphs
source: ??? # module.function, which returns the graphs
task: regression # or classification
predict: graphs # or nodes
unit: ""
group: null # an attribute whose equal values stay on one side of the split
test_size: 0.2
val_size: 0.1
split_seed: 0
folds: null # a number: cross-validate, in place of test_size
