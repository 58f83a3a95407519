# @package _global_
# Figure 9: move the hydrogens towards their heavy atoms.
experiment:
  name: deflection
  deflections: [0, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99, 0.997, 0.999]
  reuse: outputs/table1 # checkpoints with the same settings are taken from there; others are trained
seed: [0, 1, 2]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: ltf_res,ltf_exp,ltf_sharp,gcn,arma,gatv2,chebnet,sag,bernnet,sag_m,ufgnet,lanczos,pushnet
