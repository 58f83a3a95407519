# @package _global_
# One prediction for each graph: the models and the trainer as they are.
