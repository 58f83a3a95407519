"""CUDA graphs, which launch the many small kernels of a step as one."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Tensors = dict[str, Tensor]
MAX_GRAPHS = 32  # further shapes run as usual


class Replayed:
    """Calls ``function(state, inputs)``, which with its backward pass is captured once for each shape of the inputs.

    The function, and the leaf tensors in ``state``, stay the same. Each backward pass must end before the next
    call, since the graphs share their memory.
    """

    def __init__(self) -> None:
        self.pool = torch.cuda.graph_pool_handle()
        self.graphs: dict[tuple[torch.Size, ...], Callable[..., Tensor]] = {}

    def __call__(self, function: Callable[[Tensors, Tensors], Tensor], state: Tensors, inputs: Tensors) -> Tensor:
        shapes = tuple(value.shape for value in inputs.values())
        if shapes not in self.graphs and len(self.graphs) < MAX_GRAPHS:
            samples = {name: value.detach().requires_grad_(value.requires_grad) for name, value in state.items()}
            capture: Any = torch.cuda.make_graphed_callables  # its types omit dictionaries, which it takes
            self.graphs[shapes] = capture(function, (samples, inputs), allow_unused_input=True, pool=self.pool)
        for value in state.values():
            if value.requires_grad and value.grad is None:  # else it would adopt a buffer that replays overwrite
                value.grad = torch.zeros_like(value)
        return self.graphs.get(shapes, function)(state, inputs)
