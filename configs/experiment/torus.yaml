# @package _global_
# A random network's response to an impulse, on grids of side N and 2N.
experiment:
  name: torus
  grids: [4, 8, 16, 32, 64]
seed: [0, 1, 2]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: ltf_res,ltf_exp,gcn,chebnet,arma,gin
