# @package _global_
# The bond operator alone.
defaults: [/model/ltf_sharp, _self_]
model:
  shells: []
