"""A model together with what turns its outputs into the target's unit."""

import numpy as np
import torch
from torch import Tensor

from crossres.datasets.task import GraphSet
from crossres.nn.closed_form import AtomCounts
from crossres.nn.graphs import Graphs
from crossres.nn.network import Inputs, Model, Network
from crossres.nn.pyg_module import PyGModule
from crossres.training.batches import Batches, DenseBatches, PyGBatches


class Predictor(Model):
    """``offset + scale * network``, plus with ``count_baseline`` a least-squares fit on atom counts."""

    offset: Tensor
    scale: Tensor

    def __init__(self, network: Model, baseline: AtomCounts | None = None) -> None:
        super().__init__()
        self.network, self.baseline = network, baseline
        self.register_buffer("offset", torch.zeros((), dtype=torch.float64))
        self.register_buffer("scale", torch.ones((), dtype=torch.float64))

    @property
    def stackable(self) -> bool:
        """Whether seeds can train together. Under ``vmap``, dropout masks would depend on the other seeds."""
        return isinstance(self.network, Network) and not self.network.dropout

    def prepare(self, graphs: Graphs) -> Inputs:
        return self.network.prepare(graphs) | (self.baseline.prepare(graphs) if self.baseline else {})

    def batches(self, graphs: GraphSet, index: np.ndarray, device: torch.device) -> Batches:
        if isinstance(self.network, PyGModule):
            return PyGBatches(graphs, index, device)
        return DenseBatches(self, graphs, index, device)

    def standardise(self, batches: Batches, targets: Tensor, train: np.ndarray) -> Tensor:
        """Fit baseline, offset and scales on the graphs ``train``. Returns what the network should predict."""
        if isinstance(self.network, Network) and isinstance(batches, DenseBatches):
            self.network.calibrate(batches.per_node(train[:256])["weight"])
        if not targets.is_floating_point():
            return targets
        if self.baseline and isinstance(batches, DenseBatches):
            fitted = batches.per_graph(train), targets[train]
            self.baseline.fit(*fitted, *fitted)
            targets = targets - self.baseline(batches.per_graph(np.arange(len(targets))))
        spread = targets[train].std(correction=0)
        self.offset, self.scale = targets[train].mean(), spread.where(spread > 0, 1)
        return ((targets - self.offset) / self.scale).float()

    def forward(self, inputs: Inputs) -> Tensor:
        out = self.offset + self.scale * self.network(inputs).double()
        return out + self.baseline(inputs) if self.baseline else out

    @torch.no_grad()
    def infer(self, batches: Batches, index: np.ndarray, embed: bool = False) -> Tensor:
        """Predictions, or the network's embeddings, for the graphs ``index``, in that order and on the CPU."""
        self.eval()
        function = self.network.embed if embed else self
        outputs, seen = [], []
        step = 256 if isinstance(batches, PyGBatches) else len(index)
        for start in range(0, len(index), step):
            for chunk in batches.chunks(index[None, start : start + step]):
                outputs.append(function(first_seed(chunk.inputs)).cpu())
                seen.append(chunk.index[0])
        rank = index.argsort().argsort()
        return torch.cat(outputs)[np.concatenate(seen).argsort()[rank]]


def first_seed(values: Inputs) -> Inputs:
    return {name: value[0] if isinstance(value, Tensor) else value for name, value in values.items()}


def score(predictions: Tensor, targets: Tensor) -> float:
    """Mean absolute error, or for classes the accuracy in percent."""
    if targets.is_floating_point():
        return (predictions - targets).abs().mean().item()
    return 100 * (predictions.argmax(-1) == targets).double().mean().item()
