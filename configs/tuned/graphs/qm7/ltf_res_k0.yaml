# @package _global_
defaults: [/tuned/graphs/qm7/ltf_res]
