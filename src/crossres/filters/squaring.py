"""``exp(-tL)`` on stiff directed graphs: dense scaling and squaring, a few components at a time."""

import math
from functools import partial

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from crossres.filters.system import System

BLOCK = 64  # small components are gathered into blocks of about this many nodes


class Blocks:
    """The weakly connected components of a system, as dense diagonal blocks."""

    def __init__(self, system: System) -> None:
        self.system = system
        labels = connected_components(system.assemble(np.ones_like(system.values)), directed=False)[1]
        sizes = np.bincount(labels)
        self.largest = int(sizes.max())
        block = np.unique((np.cumsum(sizes) - sizes) // BLOCK, return_inverse=True)[1][labels]
        self.nodes, self.entries = (
            _groups(block, block.max() + 1),
            _groups(block[system.rows], block.max() + 1),
        )
        self.place = np.argsort(np.concatenate(self.nodes))

    def exponentials(self, t: Tensor, entries: Tensor, mass: Tensor) -> list[Tensor]:
        """The blocks of ``exp(-tL)``, differentiable in all three arguments."""
        squarings = max(0, math.ceil(math.log2(16 * float(t.detach()) * self.system.bound + 1e-300)))
        exponential = partial(_exponential, squarings=squarings, degree=self.system.degree)
        if torch.is_grad_enabled() and (t.requires_grad or entries.requires_grad):
            exponential = partial(checkpoint, exponential, use_reentrant=False)
        blocks = []
        for nodes, chosen in zip(self.nodes, self.entries, strict=True):
            ends = self.system.rows[chosen], self.system.cols[chosen]
            index = tuple(torch.from_numpy(np.searchsorted(nodes, end)) for end in ends)
            dense = entries.new_zeros(len(nodes), len(nodes))
            dense = dense.index_put(index, entries[torch.from_numpy(chosen)], accumulate=True)
            blocks.append(exponential(-t * dense, mass[torch.from_numpy(nodes)]))
        return blocks

    def multiply(self, blocks: list[Tensor], x: Tensor) -> Tensor:
        parts = x.double()[torch.from_numpy(np.concatenate(self.nodes))].split([len(b) for b in blocks])
        out = torch.cat([block @ part for block, part in zip(blocks, parts, strict=True)])
        return out[torch.from_numpy(self.place)].to(x.dtype)


def _groups(labels: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=count))[:-1])


def _exponential(generator: Tensor, mass: Tensor, squarings: int, degree: str | None) -> Tensor:
    step = generator * 0.5**squarings
    result = identity = torch.eye(len(step), dtype=step.dtype)
    for k in range(8, 0, -1):
        result = identity + step @ result / k
    for _ in range(squarings):
        result = result - result.detach() * (result.abs() < 1e-100)  # subnormal products are slow
        result = result @ result
        # Each squaring doubles any drift in what diffusion conserves, so restore it each time.
        if degree == "in":
            result = result / result.sum(dim=1, keepdim=True)
        elif degree == "out":
            result = result * (mass / (mass @ result))
    return result
