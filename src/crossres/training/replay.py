"""CUDA graphs, which launch the many small kernels of a step as one."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

Tensors = dict[str, Tensor]
MAX_GRAPHS = 32  # further shapes run as usual


class Replayed:
    """Calls ``function(inputs)``: as usual the first time, and from then on as a graph for those shapes.

    One ``name`` stands for one function. It may change other tensors in place, such as gradients and weights, as long
    as the first call has created them. Its result lasts until the next call, since the graphs share their memory.
    """

    def __init__(self) -> None:
        self.pool = torch.cuda.graph_pool_handle()
        self.seen: set[Hashable] = set()
        self.graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Tensors, Any]] = {}

    def __call__[Result](self, name: Hashable, function: Callable[[Tensors], Result], inputs: Tensors) -> Result:
        key = name, *(value.shape for value in inputs.values())
        if key not in self.graphs:
            if key not in self.seen or len(self.graphs) == MAX_GRAPHS:
                self.seen.add(key)
                return function(inputs)
            graph, slots = torch.cuda.CUDAGraph(), {field: value.clone() for field, value in inputs.items()}
            with torch.cuda.graph(graph, self.pool):
                self.graphs[key] = graph, slots, function(slots)
        graph, slots, result = self.graphs[key]
        for field, value in inputs.items():
            slots[field].copy_(value)
        graph.replay()
        return result
