# @package _global_
# The same surfaces in stages from coarse to fine, with shorter times for the detail that the finer levels show.
defaults: [rna, _self_]

model:
  times: [0.02, 0.1, 0.5, 3, 30]
protocol:
  train: [0.05, 0.2, high]
  stages: [4, 12, 2]
trainer:
  max_epochs: 18
  batch_size: 1
  lr: 0.006
seed: [0, 1]
