# Your own PyG graphs, each with `y` and either `cluster` or `coarse`.
name: null # by default the source
kind: graphs
source: ??? # module.function, which returns the graphs
task: regression # or classification
unit: ""
test_size: 0.2
val_size: 0.1
split_seed: 0
