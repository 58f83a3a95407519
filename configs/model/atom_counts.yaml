name: atom_counts
architecture: AtomCounts
