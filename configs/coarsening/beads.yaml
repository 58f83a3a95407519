# Molecules' heavy atoms, merged by Ward's rule.
keep: [0.7, 0.5] # shares of the heavy atoms
rule: beads
jitter: 0.15 # noise on the rule's costs, which gives each epoch other beads to train on; 0 for none
