# @package _global_
# Train on a twentieth of the vertices of RNA surfaces, and label the originals.
defaults:
  - override /data: rna
  - override /trainer: suited
  - override /model: ltf_surface

experiment:
  name: rna
  fit_scale: true
  test: true # false scores the validation meshes at every level, and no test mesh
protocol:
  train: 0.05
trainer:
  max_epochs: 6
  batch_size: 2
seed: [0, 1, 2]
