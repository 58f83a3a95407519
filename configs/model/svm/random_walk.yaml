name: random_walk
features: grakel
kernel: RandomWalk
grid: [{ lamda: 1e-3 }, { lamda: 1e-2 }, { lamda: 1e-1 }]
max_total_nodes: 10000 # larger data sets are left out
