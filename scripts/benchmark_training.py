"""Time ``crossres run`` beside a stock pipeline: PyG's loader and layers under Lightning, a seed at a time.

Both train the same model on QM7 with the same batch size, and validate after each epoch. The command is timed
whole, at two numbers of epochs, so that the difference is training alone. The stock side is timed after a
warm-up, without its imports and data preparation.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric import nn as pyg
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from crossres.cli import main as crossres
from crossres.datasets.qm7 import load_qm7
from crossres.datasets.task import Split
from crossres.experiments.provenance import hardware

LAYERS: dict[str, Callable[[int, int], nn.Module]] = {
    "gcn": pyg.GCNConv,
    "chebnet": lambda i, o: pyg.ChebConv(i, o, K=2),
    "arma": lambda i, o: pyg.ARMAConv(i, o, num_stacks=2),
    "gatv2": lambda i, o: pyg.GATv2Conv(i, o, edge_dim=1),
    "sag": pyg.GCNConv,
    "sag_m": pyg.GCNConv,
}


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
            x = conv(x, edges, weights).relu()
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


def stock_epoch(model: str, train: list[Data], val: list[Data], epochs: int) -> float:
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    trainer = pl.Trainer(max_epochs=epochs, devices=1, num_sanity_val_steps=0, **quiet)
    started = time.perf_counter()
    trainer.fit(Stock(model), DataLoader(train, 128, shuffle=True), DataLoader(val, 128))
    return (time.perf_counter() - started) / epochs


def command(model: str, resolution: str, epochs: int) -> float:
    with TemporaryDirectory() as folder:
        overrides = [f"model={model}", f"protocol={resolution}", f"trainer.max_epochs={epochs}", f"output_dir={folder}"]
        started = time.perf_counter()
        if crossres(["run", "experiment=table1", "logger=none", *overrides]):
            raise SystemExit("crossres run failed")
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(LAYERS), choices=list(LAYERS))
    parser.add_argument("--resolution", default="high", choices=["high", "low"])
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--output", type=Path, default=Path("docs/results/benchmark_training.csv"))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)

    task = load_qm7()
    split, graphs = Split.draw(len(task.targets), 1500, 0.1, 0), task.views[args.resolution]
    y = ((task.targets - task.targets.mean()) / task.targets.std()).float()
    train, val = (
        [graphs.pyg(np.array([i]))[0].update({"y": y[[i]]}) for i in split.known[part]] for part in split.train_val(0)
    )
    stocks = {}
    for model in args.models:  # first, since crossres tunes the process's allocator
        stock_epoch(model, train[:1024], val[:128], 1)
        stocks[model] = stock_epoch(model, train, val, 2)
    command("gcn", "low", 1)  # the imports
    rows = []
    for model, stock in stocks.items():
        short, long = (command(model, args.resolution, epochs) for epochs in (1, 1 + args.epochs))
        ours = (long - short) / args.epochs / 23
        timings = {"stock_ms": 1e3 * stock, "crossres_ms": 1e3 * ours, "ratio": stock / ours}
        rows.append({"model": model, "resolution": args.resolution, **timings, "fixed_s": short - 23 * ours})
    table = pd.DataFrame(rows).round(1).assign(hardware=hardware())
    table.to_csv(args.output, index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
