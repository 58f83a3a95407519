"""Time an epoch of node classification on Cora: a stock PyG and Lightning GCN, our GCN, and ResolvNet.

An epoch is a training step and an evaluation, at width 64. Each is timed at two numbers of epochs, and the
difference is taken, so that set-up does not count.
"""

from collections.abc import Callable, Iterator
from functools import partial
from tempfile import TemporaryDirectory

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from measuring import Row, apart, clock, record, stock_trainer
from torch import Tensor
from torch.utils.data import DataLoader
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv

from crossres.datasets.citation import load_citation
from crossres.datasets.synthetic import expand_cliques
from crossres.experiments.grid import Grid
from crossres.experiments.job import plan_of
from crossres.store import Store


class Stock(pl.LightningModule):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = GCNConv(features, 64, cached=True), GCNConv(64, classes, cached=True)

    def loss(self, graph: Data, nodes: Tensor) -> Tensor:
        x = self.first(F.dropout(graph.x, 0.5, self.training), graph.edge_index).relu()
        return F.cross_entropy(self.second(F.dropout(x, 0.5, self.training), graph.edge_index)[nodes], graph.y[nodes])

    def training_step(self, graph: Data) -> Tensor:
        return self.loss(graph, graph.train_mask)

    def validation_step(self, graph: Data) -> None:
        self.log("val_loss", self.loss(graph, graph.stop_mask), batch_size=1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), 0.1, weight_decay=5e-4)


def stock(k: int, epochs: int) -> None:
    ladder = load_citation("cora_ml.npz")
    (cora,), labels = ladder.original.graphs.graphs, ladder.original.targets
    graph, originals = expand_cliques(cora, k), torch.arange(len(labels)).repeat(k)
    graph.x, graph.y = cora.x.to_dense()[originals], labels[originals]
    graph.train_mask, graph.stop_mask = (torch.isin(originals, torch.tensor(n)) for n in ladder.split.train_val(0))
    loader = DataLoader([graph], batch_size=None, collate_fn=lambda graph: graph)  # collating would copy the features
    stock_trainer(epochs, "cpu").fit(Stock(graph.num_features, int(graph.y.max()) + 1), loader, loader)


def ours(model: str, k: int, epochs: int) -> None:
    overrides = ["experiment=cliques", "data=cora", f"model={model}", f"experiment.k={k}", "model.hidden_channels=64"]
    overrides += [f"trainer.max_epochs={epochs}", f"trainer.patience={epochs}", "trainer.accelerator=cpu"]
    with TemporaryDirectory() as folder:
        list(plan_of(Grid(overrides).config(overrides)).run([0], Store(folder), lambda seeds: None))


def per_epoch(train: Callable[[int], None], epochs: int) -> Row:
    _, short, long = (clock(train, count) for count in (1, 1, 1 + epochs))  # the first is a warm-up
    return {"ms": 1e3 * (long - short) / epochs}


def rows() -> Iterator[Row]:
    for k in (1, 5):
        row = {"k": k, "stock_gcn_ms": apart(per_epoch, partial(stock, k), 10)["ms"]}
        yield row | {f"{m}_ms": apart(per_epoch, partial(ours, m, k), 1000)["ms"] for m in ("gcn", "resolvnet")}


if __name__ == "__main__":
    record("cliques", ["k"], rows())
