# The rival where the clustering is known: train on coarse graphs, and coarsen every input.
train: low
infer: [high, low]
coarsen_first: true
