# RNA surfaces, with their published test list. Validation takes whole PDB entries from the training list.
name: rna
kind: rna
val_size: 0.05
split_seed: 0
