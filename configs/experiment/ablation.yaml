# @package _global_
# LTF-Sharp without one part at a time, on Table 1's protocol.
defaults:
  - override /protocol: low

experiment:
  name: table1
seed: [0, 1, 2]
output_dir: outputs/ablation

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: ltf_sharp,ablation/coulomb,ablation/no_shells,ablation/one_time,ablation/mean,ablation/no_counts
