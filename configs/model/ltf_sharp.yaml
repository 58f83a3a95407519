# @package _global_
model:
  name: ltf_sharp
  architecture: LTFSharp
  operator: sharp
  times: [1.0e-4, 0.003, 0.02, 0.1, 0.5, 2.5]
  shells: [3.4, 4.0, 4.5, 5.0, 5.6, 6.4]
  shell_width: 0.5
  filter_channels: 8
  hidden_channels: 48
  num_layers: 3
  readout: null # suits the target: additive for energies
  head: mlp
  dropout: 0.0
  count_baseline: true
trainer:
  max_epochs: 25
  optimizer: muon
  weight_decay: 0.1
