# The bundled molecules, with GFN2-xTB atomization energies.
name: demo_xtb
kind: demo
test_size: 0.2
val_size: 0.1
split_seed: 0
folds: null
