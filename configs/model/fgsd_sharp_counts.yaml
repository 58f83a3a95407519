# Sharp FGSD on top of least squares on atom counts, which the histogram does not see.
defaults: [fgsd_sharp, _self_]
add_counts: true
