defaults:
  - _self_
  - data: qm7
  - trainer: default
  - model: ltf_res
  - protocol: high
  - coarsening: flux
  - logger: wandb
  - level: graphs
  - optional layout: ${level}/${model} # adapts a model to the level
  - optional tuned: ${level}/${data}/${model} # what tuning chose
  - experiment: ???
  - optional adapted: ${experiment}/${model} # what an experiment changes in one model
  - optional compared: ${experiment}/${data} # the models that suit some data

seed: 0 # a number, or a list that trains in one job
output_dir: outputs/${experiment.name}

hydra:
  output_subdir: null
  job:
    name: crossres
    chdir: false
  run:
    dir: ${output_dir}/logs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: ${output_dir}/logs/${now:%Y-%m-%d_%H-%M-%S_%f}
  help:
    template: |
      usage: crossres run [-m] experiment=NAME [GROUP=CHOICE ...] [KEY=VALUE ...]

      An experiment sweeps its own grid, which overrides narrow:
        crossres run experiment=table1 model=ltf_res,gcn 'seed=[0,1,2]' output_dir=out

      Config groups:

      $APP_CONFIG_GROUPS
      Hydra's own flags, such as --cfg job and --config-dir: crossres run --hydra-help
