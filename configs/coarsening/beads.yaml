# Molecules' heavy atoms, merged by Ward's rule.
keep: [0.7, 0.5] # shares of the heavy atoms
rule: beads
