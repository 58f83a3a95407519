# @package _global_
model:
  readout: null # additive
