# Levels that are generated from the data.
keep: null # shares of the nodes, as in [0.5,0.1]; null is [0.5,0.2] if the data has one level, and else none
rule: flux # or sum, the paper's
seed: 0
