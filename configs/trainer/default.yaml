max_epochs: 40
batch_size: 128
optimizer: adamw # adamw, or muon for the weight matrices and AdamW for the rest
lr: 0.01 # the peak: reached after a twentieth of the steps, and falling linearly to zero
weight_decay: 0.01

# These do not name a result.
accelerator: auto # auto (one GPU if there is one), cpu or gpu
cuda_graphs: false # on a GPU, replay each step as a CUDA graph; not yet tried on one
max_stack: 32 # the most seeds that train at once
save_seconds: 30 # how often an unfinished training is saved
