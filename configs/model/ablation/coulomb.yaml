# @package _global_
# The paper's Laplacian in place of all sharp operators.
defaults: [/model/ltf_sharp, _self_]
model:
  operator: coulomb
  shells: []
