"""How a network is trained."""

from dataclasses import dataclass

import torch

from crossres.nn.network import check_choice, check_count, check_number
from crossres.training.optimiser import OPTIMISERS


@dataclass(frozen=True)
class Settings:
    """The config group ``trainer``, which documents each field."""

    max_epochs: int = 40
    batch_size: int = 128
    optimizer: str = "adamw"
    lr: float = 0.01
    weight_decay: float = 0.01
    patience: int = 100
    accelerator: str = "auto"
    cuda_graphs: bool = False
    max_stack: int = 32
    save_seconds: float = 30

    def __post_init__(self) -> None:
        for name in ("max_epochs", "batch_size", "patience", "max_stack"):
            check_count(f"trainer.{name}", getattr(self, name))
        for name in ("lr", "weight_decay", "save_seconds"):
            check_number(f"trainer.{name}", getattr(self, name))
        check_choice("trainer.optimizer", self.optimizer, OPTIMISERS)
        check_choice("trainer.accelerator", self.accelerator, ["auto", "cpu", "gpu"])
        if not isinstance(self.cuda_graphs, bool):
            raise ValueError(f"trainer.cuda_graphs must be true or false, not {self.cuda_graphs!r}")
        if self.accelerator == "gpu" and not torch.cuda.is_available():
            raise ValueError("trainer.accelerator is gpu, but torch sees no CUDA device")

    @property
    def device(self) -> torch.device:
        return torch.device("cuda" if self.accelerator != "cpu" and torch.cuda.is_available() else "cpu")
