# @package _global_
# One checkpoint for QM7 with all atoms, without hydrogens, and as beads.
defaults:
  - override /model: ltf_sharp_mixture
  - override /coarsening: beads

experiment:
  name: beads
  test: true # false scores the validation molecules, and no test molecule
protocol:
  train: [high, low, 0.7, 0.5]
