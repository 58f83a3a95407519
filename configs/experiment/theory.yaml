# @package _global_
# Measured against predicted rates, on the paper's worked examples. Nothing is trained or downloaded.
experiment:
  name: theory
  case: coarsening
seed: [0, 1, 2] # for the cases with random graphs; the others run once

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      experiment.case: edge_deletion,edge_deletion_decay,one_way,filters,coarsening,rewiring,torus,directed,biases
