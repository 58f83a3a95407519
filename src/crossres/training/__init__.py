"""Training: many seeds at once under Lightning, checkpoints, and prediction."""
