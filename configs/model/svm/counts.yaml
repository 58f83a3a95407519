# A control that knows only the numbers of nodes and edges.
name: size_counts
features: counts
gammas: [0.1, 0.5, 2.5]
