name: fgsd_harmonic
features: histogram
f: harmonic
normalized: false
bin_width: 1e-4
merge: [1, 10, 100, 1000] # the grid of bin widths, as multiples of that one
max_nodes: 10000
gammas: [0.1, 0.5, 2.5] # of the RBF kernel, over the median squared distance
