# @package _global_
# Table 1's protocol on the bundled molecules.
defaults:
  - override /data: demo

experiment:
  name: demo
seed: [0, 1, 2]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: ltf_sharp,ltf_res,ltf_exp,gcn,chebnet,sag,pushnet,atom_counts
      protocol: high,low
