# @package _global_
# The same search for each of Table 1's rows, scored on validation molecules only. The run ends by printing the best.
defaults:
  - override /tuned: null

experiment:
  name: table1_tuning
  test: false

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: lanczos,gatv2,arma,ufgnet,sag_m,sag,bernnet,chebnet,pushnet,gcn,ltf_res,ltf_exp,ltf_sharp,mpnn_res,mpnn_exp,gin
      protocol: high,low
      trainer.lr: 0.003,0.01,0.03
      trainer.max_epochs: 40,64
