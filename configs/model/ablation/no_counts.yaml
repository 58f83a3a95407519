# @package _global_
# No least-squares fit to start from.
defaults: [/model/ltf_sharp, _self_]
model:
  count_baseline: false
