name: multiscale_laplacian
features: grakel
kernel: MultiscaleLaplacian
grid: [{ L: 2, gamma: 0.1, heta: 0.1, n_samples: 25, random_state: 0 }]
max_total_nodes: 10000 # larger data sets are left out
