# @package _global_
# The paper's grid, scored on the tuning nodes only. For ResolvNet, add
# model.scale=0.001,0.01,0.1,2 model.shift=0.14,0.15,0.2,0.25. The run ends by printing the best.
defaults:
  - override /level: nodes
  - override /data: cora
  - override /model: gcn

experiment:
  test: false
seed: [0, 1, 2]
output_dir: outputs/cliques_tuning

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: cora,citeseer
      model.hidden_channels: 32,64,128
      model.dropout: 0.3,0.35,0.4,0.45,0.5
      trainer.weight_decay: 1e-4,5e-4
