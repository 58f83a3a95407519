"""Makes a prepared filter differentiable, keeping only its input and output for the backward pass."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from inspect import signature
from typing import Any, Protocol

import torch
from torch import Tensor

from crossres.filters.system import System

BLOCK = 2**20  # entries that are filtered at once, in multiples of 32 columns: the work then stays in the cache
FEATURES_ONLY = "create_graph and torch.func cover features, not weights, shift or time"


def untransformed[T](job: Callable[..., T], *tensors: Tensor) -> T:
    """``job(*tensors)`` on plain tensors. Under ``torch.func`` they are wrapped, so neither read by SciPy nor kept."""
    results, tracking = [], torch.is_grad_enabled()

    def run(*plain: Tensor) -> None:
        with torch.set_grad_enabled(tracking):
            results.append(job(*plain))

    _Untransformed.apply(run, *tensors)
    return results[0]


class _Untransformed(torch.autograd.Function):
    """Transforms step aside for a function's forward pass."""

    @staticmethod
    def forward(*inputs: Any) -> tuple[()]:
        inputs[0](*inputs[1:])
        return ()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """Nothing is differentiated."""

    @staticmethod
    def vmap(*_: Any) -> Any:
        raise NotImplementedError(FEATURES_ONLY)


class Plan(Protocol):
    """A filter, prepared for one operator."""

    system: System

    def apply(self, x: Tensor) -> Tensor:
        """``f(L) x`` for a contiguous matrix ``x``, which is left unchanged."""

    def sensitivities(
        self, adjoint: Any, x: Tensor, y: Tensor, grad_y: Tensor, grad_x: Tensor, entries: bool
    ) -> tuple[Tensor | None, Tensor]:
        """The gradients of the entries of ``L``, if asked for, and of the filter's parameters."""


@dataclass
class Inverse:
    """``(L + shift)^-1``, differentiated implicitly: ``dy = -(L + shift)^-1 (dL + dshift) y``."""

    system: System
    solve: Callable[[Tensor], Tensor]

    def apply(self, x: Tensor) -> Tensor:
        return self.solve(x)

    def sensitivities(
        self, adjoint: Any, x: Tensor, y: Tensor, grad_y: Tensor, grad_x: Tensor, entries: bool
    ) -> tuple[Tensor | None, Tensor]:
        return -self.system.sample(grad_x, y) if entries else None, -(grad_x * y).sum(dtype=torch.float64)


class Filtered(torch.autograd.Function):
    """Takes ``x, entries, parameters, plan, adjoint``, and gives ``plan().apply(x)``.

    ``entries`` and ``parameters`` are there only to receive their gradients. The plans are functions that prepare
    them at their first call, which is thus made outside any transform.
    """

    @staticmethod
    def forward(*inputs: Any) -> Tensor:
        x, plan = inputs[0], inputs[3]()
        with torch.autocast("cpu", enabled=False) if torch.is_autocast_enabled("cpu") else nullcontext():
            width = 32 * max(1, BLOCK // (32 * len(x)))
            if x.shape[1] <= width:
                return plan.apply(x.detach().contiguous())
            return torch.cat([plan.apply(part.contiguous()) for part in x.detach().split(width, 1)], 1)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, _, _, ctx.plan, ctx.adjoint = inputs
        ctx.set_materialize_grads(False)
        if any(ctx.needs_input_grad[1:]):
            ctx.save_for_backward(x, output.clone())  # a copy, so that callers may write into the output

    @staticmethod
    def backward(ctx: Any, grad_y: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad_y is None:
            return (None,) * 5
        plan = ctx.plan()
        weigh = plan.system.weigh  # the transpose of f(L) is M f(L*) M^-1
        grad_x = weigh(Filtered.apply(weigh(grad_y, -1), None, None, ctx.adjoint, ctx.plan))
        _, entries, parameters, _, _ = ctx.needs_input_grad
        if not (entries or parameters):
            return grad_x, None, None, None, None
        if torch.is_grad_enabled():
            raise NotImplementedError(FEATURES_ONLY)
        tensors = (tensor.contiguous() for tensor in (*ctx.saved_tensors, grad_y, grad_x))
        grad_entries, grad_parameters = plan.sensitivities(ctx.adjoint(), *tensors, entries)
        return grad_x, grad_entries, grad_parameters if parameters else None, None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> Tensor:
        x, *others = tangents
        if any(tangent is not None for tangent in others):
            raise NotImplementedError(FEATURES_ONLY)
        return Filtered.apply(x, None, None, ctx.plan, ctx.adjoint)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], x: Tensor, *rest: Any) -> tuple[Tensor, int]:
        stacked = x.movedim(in_dims[0], 1)  # a stack of inputs is one input with more columns
        return Filtered.apply(stacked.flatten(1), *rest).reshape(stacked.shape), 1


Filtered.forward.__signature__ = signature(Filtered.forward)  # type: ignore[attr-defined]  # torch asks in every call
