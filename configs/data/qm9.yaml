# Needs the extra `qm9`. The usual sizes leave 110,000 molecules to train on.
name: null
kind: qm9
target: U0 # or U, H, G, zpve, Cv, alpha, homo, lumo, gap, mu, r2
test_size: 10831
val_size: 10000
train_size: null # fewer, for a learning curve
split_seed: 0
folds: null
