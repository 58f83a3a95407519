"""Time ``crossres run`` beside a stock pipeline: PyG's loader and layers under Lightning, a seed at a time.

Both train the same model on QM7 with the same batch size, and validate after each epoch. The command is timed
whole, at two numbers of epochs, so that the difference is training alone. The stock side is timed after a
warm-up, without its imports and data preparation. The two sides take turns, and each time is the best of two.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from measuring import RESULTS, Row, apart, clock, command, record, stock_trainer
from torch import Tensor, nn
from torch_geometric import nn as pyg
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from crossres.datasets.qm7 import load_qm7
from crossres.datasets.splits import Split

SEEDS, ROUNDS = 23, 2
LAYERS: dict[str, Callable[[int, int], nn.Module]] = {
    "gcn": pyg.GCNConv,
    "chebnet": lambda i, o: pyg.ChebConv(i, o, K=2),
    "arma": lambda i, o: pyg.ARMAConv(i, o, num_stacks=2),
    "gatv2": lambda i, o: pyg.GATv2Conv(i, o, edge_dim=1),
    "sag": pyg.GCNConv,
    "sag_m": pyg.GCNConv,
    "gat": lambda i, o: pyg.GATConv(i, o // 8, heads=8),
    "gin": lambda i, o: pyg.GINConv(nn.Sequential(nn.Linear(i, o), nn.LayerNorm(o), nn.ReLU(), nn.Linear(o, o))),
    "sage": pyg.SAGEConv,
}
UNWEIGHTED = pyg.GATConv | pyg.GINConv | pyg.SAGEConv


class Stock(pl.LightningModule):
    def __init__(self, model: str) -> None:
        super().__init__()
        self.convs = nn.ModuleList([LAYERS[model](5, 64), LAYERS[model](64, 64)])
        pooled = {"sag": [1], "sag_m": [0, 1]}.get(model, [])
        self.pools = nn.ModuleDict({str(depth): pyg.SAGPooling(64, 0.5) for depth in pooled})
        self.head = nn.Sequential(nn.Linear(64 * max(1, len(pooled)), 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, graphs: Batch) -> Tensor:
        x, edges, weights, batch, embeddings = graphs.x, graphs.edge_index, graphs.edge_weight, graphs.batch, []
        for depth, conv in enumerate(self.convs):
            x = conv(x, edges) if isinstance(conv, UNWEIGHTED) else conv(x, edges, weights)
            x = F.elu(x) if isinstance(conv, pyg.GATConv) else x.relu()
            if str(depth) in self.pools:
                x, edges, weights, batch, _, _ = self.pools[str(depth)](x, edges, weights, batch)
            if str(depth) in self.pools or depth == 1:
                embeddings.append(pyg.global_mean_pool(x, batch))
        return F.l1_loss(self.head(torch.cat(embeddings, dim=1)), graphs.y)

    def training_step(self, graphs: Batch) -> Tensor:
        return self(graphs)

    def validation_step(self, graphs: Batch) -> None:
        self.log("val_loss", self(graphs), batch_size=graphs.num_graphs)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), 0.01)


def stock(model: str, epochs: int) -> Row:
    level = load_qm7().original
    y = ((level.targets - level.targets.mean()) / level.targets.std()).float()

    def graphs(index: np.ndarray) -> list[Data]:
        built = zip(level.graphs.pyg(index), y[index], strict=True)
        return [Data(g.x, g.edge_index, y=own[None], edge_weight=g.edge_weight) for g, own in built]

    train, val = map(graphs, Split.draw(len(y), 1500, 0.1, 0).train_val(0))
    stock_trainer(1).fit(Stock(model), DataLoader(train[:1024], 128), DataLoader(val[:128], 128))
    loaders = DataLoader(train, 128, shuffle=True), DataLoader(val, 128)
    return {"epoch": clock(stock_trainer(epochs).fit, Stock(model), *loaders) / epochs}


def ours(model: str, epochs: int, *settings: str) -> Row:
    def seconds(*overrides: str) -> float:
        with TemporaryDirectory() as folder:
            job = ["experiment=table1", f"model={model}", "protocol=high", "logger=none", f"output_dir={folder}"]
            return command("run", *job, *settings, *overrides)["seconds"]

    seconds("trainer.max_epochs=1", "seed=[0,1]")  # a warm-up
    return {"short": seconds("trainer.max_epochs=1"), "long": seconds(f"trainer.max_epochs={1 + epochs}")}


def rows(models: list[str], epochs: int, gpu: bool) -> Iterator[Row]:
    for model in models:
        rounds = [(apart(stock, model, epochs), apart(ours, model, epochs)) for _ in range(ROUNDS)]
        theirs, own = (pd.DataFrame(side).min() for side in zip(*rounds, strict=True))
        epoch = (own["long"] - own["short"]) / epochs
        timings = {
            "stock_ms": 1e3 * theirs["epoch"],
            "crossres_ms": 1e3 * epoch / SEEDS,
            "fixed_s": own["short"] - epoch,
        }
        if gpu:
            replayed = apart(ours, model, epochs, "trainer.cuda_graphs=true")
            timings["cuda_graphs_ms"] = 1e3 * (replayed["long"] - replayed["short"]) / epochs / SEEDS
        yield {"model": model, **timings, "stock_peak_gb": theirs["peak_gb"], "peak_gb": own["peak_gb"]}


def main() -> None:
    parser, gpu = ArgumentParser(description=__doc__), torch.cuda.is_available()
    parser.add_argument("--models", nargs="+", default=list(LAYERS), choices=list(LAYERS))
    parser.add_argument("--epochs", type=int, default=10 if gpu else 3)
    parser.add_argument("--output", type=Path, default=RESULTS, metavar="FOLDER")
    args = parser.parse_args()
    if gpu:
        torch.cuda.init()  # so that the rows name it
    record("training_gpu" if gpu else "training", ["model"], rows(args.models, args.epochs, gpu), args.output)


if __name__ == "__main__":
    main()
