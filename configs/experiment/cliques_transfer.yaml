# @package _global_
# Train at k = 1 and test at every k, with nothing tuned again.
defaults:
  - override /level: nodes
  - override /data: cora
  - override /model: resolvnet

experiment:
  transfer_to: [1, 2, 3, 4, 5]
  fit_scale: true # the filters' scale is that of the training graph, at every k
seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: cora,citeseer
