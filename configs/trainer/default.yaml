max_epochs: 40 # for this and the next, null suits it to the data's size
batch_size: 128
optimizer: adamw # adamw, or muon for the weight matrices and AdamW for the rest
lr: 0.01
schedule: linear # up to lr in a twentieth of the steps, and down to zero; or constant
weight_decay: 0.01
loss: null # for values l1 (the default), mse or huber; for classes cross_entropy
select: loss # what picks the best epoch on validation data: loss or accuracy
patience: null # stop after this many epochs without a better validation loss or selected accuracy

# These do not name a result.
accelerator: auto # auto (one GPU if there is one), cpu or gpu
cuda_graphs: false # on a GPU, replay the steps on small graphs as CUDA graphs; not yet tried on one
max_stack: 32 # the most seeds that train at once
save_seconds: 30 # how often an unfinished training is saved
