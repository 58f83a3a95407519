# @package _global_
# One diffusion time instead of four decades.
defaults: [/model/ltf_sharp, _self_]
model:
  times: [0.5]
