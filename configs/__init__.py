"""Hydra configs, shipped in the wheel as ``crossres.configs``."""
