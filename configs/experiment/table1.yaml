# @package _global_
# Train at one resolution, test at both.
experiment:
  name: table1
seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: lanczos,gatv2,arma,ufgnet,sag_m,sag,bernnet,chebnet,pushnet,gcn,ltf_res,ltf_exp,ltf_sharp,gcn_mass,ltf_res_k0,atom_counts
      protocol: high,low
