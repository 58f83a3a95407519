# @package _global_
# Train on some levels of any data, and test on all.
defaults:
  - override /data: demo
  - override /trainer: suited

experiment:
  name: ladder
  fit_scale: true # choose an LTF model's time_scale from the training level, unless it is given
seed: [0, 1, 2]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: ltf_res,ltf_exp,gcn,sage
