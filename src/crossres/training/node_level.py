"""Node classification on one graph, with the early stopping of Gasteiger et al. 2019."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from crossres.nn.network import Inputs, Model
from crossres.training.loop import Resumable
from crossres.training.optimiser import build_optimisers
from crossres.training.settings import Settings


@dataclass(frozen=True)
class Nodes:
    """Some nodes: the inputs that give their outputs, their labels, and weights that sum to one."""

    inputs: Inputs
    labels: Tensor
    weights: Tensor

    def measure(self, model: Model) -> tuple[Tensor, float]:
        """Cross-entropy, and accuracy in percent."""
        out = model(self.inputs)
        correct = (out.argmax(-1) == self.labels).double() @ self.weights.double()
        return F.cross_entropy(out, self.labels, reduction="none") @ self.weights, round(100 * correct.item(), 4)


class NodeClassifier(Resumable):
    """A step is an epoch. Patience is reset by a better stopping accuracy or loss; ``best`` holds the weights
    with the best accuracy, ties going to the lower loss.
    """

    def __init__(self, model: Model, train: Nodes, stop: Nodes, settings: Settings) -> None:
        super().__init__(settings.max_epochs)
        self.model, self.train_nodes, self.stop_nodes, self.settings = model, train, stop, settings
        self.history: dict[str, list[float]] = {"train_loss": [], "val_loss": []}
        self.best, self.best_rank = copy.deepcopy(model.state_dict()), (-1.0, 0.0)
        self.lowest_loss, self.improved_at = float("inf"), 0

    def configure_optimizers(self) -> Any:
        parameters = self.model.parameters()
        return build_optimisers(self.settings.optimizer, parameters, self.settings.lr, self.settings.weight_decay)

    def training_step(self, epoch: int) -> None:
        train_loss, _ = self.train_nodes.measure(self.model.train())
        train_loss.backward()
        for optimiser in self.trainer.optimizers:
            optimiser.step()
            optimiser.zero_grad()
        with torch.no_grad():
            stop_loss, accuracy = self.stop_nodes.measure(self.model.eval())
        self.history["train_loss"].append(train_loss.item())
        self.history["val_loss"].append(stop_loss.item())
        self.trainer.should_stop = not self.observe(epoch, accuracy, stop_loss.item())

    def teardown(self, stage: str) -> None:
        del self.train_nodes, self.stop_nodes

    def observe(self, epoch: int, accuracy: float, loss: float) -> bool:
        """Whether training should go on."""
        if accuracy > self.best_rank[0] or loss < self.lowest_loss:
            self.improved_at, self.lowest_loss = epoch, min(loss, self.lowest_loss)
        if (accuracy, -loss) > self.best_rank:
            self.best_rank = (accuracy, -loss)
            self.best = {name: value.clone() for name, value in self.model.state_dict().items()}
        return epoch - self.improved_at < self.settings.patience
