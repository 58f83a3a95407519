mode: offline # online sends each seed's curves as it trains
project: null # WANDB_PROJECT, or crossres
entity: null # WANDB_ENTITY, or your default entity
