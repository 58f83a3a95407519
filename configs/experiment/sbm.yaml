# @package _global_
# Figure 10: block models against their collapsed graphs.
experiment:
  name: sbm
  graphs: 100
  communities: 10
  community_size: 20
  features: 8
  p_connect: [0, 0.1, 0.2, 0.4, 0.6, 0.8, 1]
  p_inter: 0.005 # two edges between two communities, on average
seed: [0, 1, 2] # each draws a network's weights

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      experiment.p_inter: 0.0025,0.005,0.02
      model: ltf_res,ltf_exp,gcn,arma,gatv2,chebnet,sag,bernnet,sag_m,ufgnet,lanczos,pushnet
