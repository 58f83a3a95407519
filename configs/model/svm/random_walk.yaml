name: random_walk
features: grakel
kernel: RandomWalk
grid: [{ lamda: 1e-3 }, { lamda: 1e-2 }, { lamda: 1e-1 }]
costs: [1, 100, 10000] # this kernel is nearly constant, so it needs a wider grid
max_total_nodes: 10000 # larger data sets are left out
