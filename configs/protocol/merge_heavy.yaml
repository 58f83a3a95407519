# A coarsening that no model was designed for: the closest two heavy atoms become one node.
train: low
infer: [merged]
