name: fgsd_biharmonic
features: histogram
f: biharmonic
normalized: false
bin_width: 1e-2 # these distances are larger
merge: [1, 10, 100, 1000]
max_nodes: 10000
gammas: [0.1, 0.5, 2.5]
