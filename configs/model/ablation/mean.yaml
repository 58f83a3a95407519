# @package _global_
# The baselines' read-out.
defaults: [/model/ltf_sharp, _self_]
model:
  readout: mean
