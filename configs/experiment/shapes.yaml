# @package _global_
# A demo: train on a tenth of the vertices of generated shapes, and label the originals.
defaults:
  - override /data: shapes
  - override /trainer: suited
  - override /model: ltf_surface

experiment:
  name: shapes
  fit_scale: true
protocol:
  train: 0.1
trainer:
  max_epochs: 6
