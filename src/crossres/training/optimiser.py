"""Optimisers for the parameters of several seeds. No seed affects another."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

OPTIMISERS = ("adamw", "adam", "muon")


def build_optimisers(
    name: str, parameters: Iterable[Tensor], lr: float, weight_decay: float, stacked: bool
) -> list[torch.optim.Optimizer]:
    """AdamW; Adam, with the decay as an L2 penalty; or Muon for the weight matrices and AdamW for the rest.

    If they are ``stacked``, the first dimension of each parameter counts the seeds.
    """
    parameters = [p for p in parameters if p.requires_grad]
    matrices = [p for p in parameters if name == "muon" and _is_matrix(p if stacked else p[None])]
    rest = [p for p in parameters if not any(p is matrix for matrix in matrices)]
    adam = torch.optim.Adam if name == "adam" else torch.optim.AdamW
    optimisers: list[torch.optim.Optimizer] = [adam(rest, lr, weight_decay=weight_decay, fused=True)] if rest else []
    return optimisers + ([Muon(matrices, lr, weight_decay, stacked)] if matrices else [])


def _is_matrix(stacked: Tensor) -> bool:
    return stacked.ndim > 2 and min(stacked.shape[-1], stacked[0, ..., 0].numel()) > 4


def rate_factor(step: int, steps: int) -> float:
    """Rises linearly over the first twentieth of the steps, then falls linearly to zero."""
    return min((step + 1) / (0.05 * steps), (steps - step) / (0.95 * steps), 1.0)


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised (Jordan et al. 2024). torch's own takes single matrices only."""

    def __init__(self, parameters: list[Tensor], lr: float, weight_decay: float, stacked: bool) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.9, "stacked": stacked})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        if closure is not None:
            closure()
        for group in self.param_groups:
            alike = defaultdict(list)  # matrices of one shape share their many small products
            for parameter in (p for p in group["params"] if p.grad is not None):
                state = self.state[parameter]
                if not state:
                    state["average"] = torch.zeros_like(parameter)
                average = state["average"].lerp_(parameter.grad, 1 - group["momentum"])
                ahead = parameter.grad.lerp(average, group["momentum"])
                ahead = (ahead if group["stacked"] else ahead[None]).flatten(1, -2)
                alike[ahead.shape].append((parameter, ahead))
            decay = 1 - group["lr"] * group["weight_decay"]
            for shape, pairs in alike.items():
                size = 0.2 * max(shape[1:]) ** 0.5  # the size of an AdamW step
                updates = _orthogonalise(torch.cat([ahead for _, ahead in pairs])) * (group["lr"] * size)
                for (parameter, _), update in zip(pairs, updates.split(shape[0]), strict=True):
                    parameter.mul_(decay).sub_(update.reshape(parameter.shape))


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Newton-Schulz iterations that bring all singular values near one."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
