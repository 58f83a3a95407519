# @package _global_
# Train on QM9 without hydrogens' positions, and test with and without.
defaults:
  - override /data: qm9
  - override /model: ltf_sharp_moments
  - override /protocol: low

experiment:
  name: qm9
  test: true # false scores the validation molecules, and no test molecule
