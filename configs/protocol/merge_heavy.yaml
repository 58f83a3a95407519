# A coarsening that no model was designed for: the closest two heavy atoms become one node.
defaults: [low, _self_]
infer: [merged]
