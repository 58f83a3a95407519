# @package _global_
# Sized for a hundred thousand molecules.
model:
  name: ltf_sharp_moments
  architecture: SharpMoments
  num_shells: 28
  num_directed: 10
  shortest: 2.1 # Bohr, as is the next
  cutoff: 14
  falloff: 1.5
  noise: 0.0 # Bohr
  filter_channels: 12
  products: 16
  hydrogen_mass: 1.0e-9
  hidden_channels: 96
  num_layers: 5
  readout: null # chosen to suit the target: additive for energies
  head: mlp
  dropout: 0.0
  count_baseline: true
trainer:
  max_epochs: 140
  batch_size: 192
  optimizer: muon
  lr: 0.004
  weight_decay: 0.06
