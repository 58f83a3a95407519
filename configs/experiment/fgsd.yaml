# @package _global_
# Table 2 of the FGSD supplement: graph classification by a support vector machine.
defaults:
  - override /data: mutag
  - override /model: svm/harmonic

experiment:
  name: fgsd
  folds: 10
  costs: [1, 5, 25] # the SVM's C, unless the model has its own
  tuning_seed: 1000 # plain protocol: one setting for all seeds, chosen on shuffles of its own
  tuning_passes: 3
  inner_folds: 3 # nested protocol: a setting for each fold, chosen within its training graphs
  nested_seeds: 3 # seeds below this also run the nested protocol, which fits about 100 times as many SVMs
seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] # each is a shuffle

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: mutag,proteins,dd
      model: svm/harmonic,svm/biharmonic,svm/counts,svm/wl,svm/graphlet,svm/random_walk,svm/multiscale
