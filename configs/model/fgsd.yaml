name: fgsd
architecture: FGSDRidge
operator: coulomb
num_bins: 128
widths: [0.125, 0.5, 2, 8] # this and the ridge are chosen on validation molecules at the training resolution
ridges: [1.0e-8, 1.0e-6, 1.0e-4, 1.0e-2, 1]
max_centres: 1024
add_counts: false
