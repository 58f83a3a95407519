# The rival where the clustering is known: train on coarse graphs, and coarsen every input.
defaults: [low, _self_]
coarsen_first: true
