# A W&B sweep: `wandb sweep docs/examples/sweep.yaml`, then start the agents with the command that it prints.
project: crossres
method: bayes
run_cap: 20
metric:
  name: val_mae # for classes: val_accuracy, with the goal maximize
  goal: minimize
parameters:
  trainer.lr:
    distribution: log_uniform_values
    min: 0.001
    max: 0.1
  model.hidden_channels:
    values: [32, 64, 128]
command:
  - ${env}
  - crossres
  - run
  - experiment=demo
  - model=gcn
  - protocol=high
  - logger.mode=online
  - output_dir=outputs/sweep
  - ${args_no_hyphens}
