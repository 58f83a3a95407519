name: graphlet
features: grakel
kernel: GraphletSampling
grid: [{ k: 5, sampling: { n_samples: 200 }, random_state: 0 }]
max_total_nodes: 50000 # larger data sets are left out
