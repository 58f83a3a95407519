"""Laplace-transform filters: ``f(z)`` is the integral of ``exp(-t z)`` against a measure on ``t >= 0``."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Protocol

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual


class Operator(Protocol):
    """What a filter can be applied to, such as a ``crossres.Laplacian``."""

    def apply(self, f: "Filter", x: Tensor) -> Tensor: ...


class Filter(ABC):
    """A Laplace-transform filter. A new one needs only ``__call__``, written in torch.

    The bounds in ``crossres.analysis`` also need the measure: ``density``, ``atoms`` or both.

    >>> class TwoPoles(Filter):
    ...     def __call__(self, z):
    ...         return 1 / ((z + 1) * (z + 2))
    ...     def density(self, t):
    ...         return torch.exp(-t) - torch.exp(-2 * t)
    >>> round(TwoPoles().total_mass, 9), TwoPoles().at_infinity
    (0.5, 0.0)
    """

    @abstractmethod
    def __call__(self, z: Tensor) -> Tensor:
        """The scalar function, on a real or complex tensor of eigenvalues."""

    def apply(self, operator: Operator, x: Tensor) -> Tensor:
        """``f(L) x``. With ``operator.adjoint`` in place of ``operator``, its adjoint."""
        return operator.apply(self, x)

    def density(self, t: Tensor) -> Tensor:
        """The density of the measure at times ``t > 0``."""
        return torch.zeros_like(t)

    def atoms(self) -> list[tuple[float, float]]:
        """The measure's point masses, as ``(time, mass)``."""
        return []

    def integrate(self, function: Callable[[float], float]) -> float:
        """The integral of ``function(t)`` against the absolute value of the measure.

        A density that changes sign has a kink in its absolute value, and gets about three digits.
        """
        times, masses = self._quadrature()
        points = [*self.atoms(), *zip(times.tolist(), masses.tolist(), strict=True)]
        if not points:
            raise ValueError(f"{type(self).__name__} does not give its measure: define density() or atoms()")
        return float(sum(abs(mass) * function(time) for time, mass in points))

    @property
    def total_mass(self) -> float:
        """The total variation of the measure, which bounds ``|f|`` on the right half-plane."""
        return self.integrate(lambda t: 1.0)

    @property
    def at_infinity(self) -> float:
        """The limit of ``f(z)`` for large ``z``: the measure's mass at ``t = 0``."""
        return float(sum(mass for time, mass in self.atoms() if time == 0))

    def _quadrature(self, step: float = 0.125) -> tuple[Tensor, Tensor]:
        """The trapezoidal rule in ``log t``, without the nodes that carry no mass."""
        times = torch.arange(-70, 50, step, dtype=torch.float64).exp()
        masses = (step * times * sample(self, times, self.density)).detach().nan_to_num(0.0)
        keep = masses.abs() > 1e-14 * masses.abs().max()
        return times[keep], masses[keep]


@dataclass(frozen=True)
class Resolvent(Filter):
    """``(z + shift)^-power``, whose measure is ``t^(power-1) exp(-shift t) / (power-1)!``.

    Power 0 is the identity. ``shift`` may be a tensor that requires a gradient.

    >>> Resolvent(shift=2.0, power=2)(torch.tensor([0.0, 2.0]))
    tensor([0.2500, 0.0625])
    """

    shift: float | Tensor = 1.0
    power: int = 1

    def __post_init__(self) -> None:
        if not 0 < number(self.shift, "shift") < math.inf:
            raise ValueError(f"shift must be positive and finite, got {self.shift}")
        if not isinstance(self.power, Integral) or self.power < 0:
            raise ValueError(f"power must be a non-negative integer, got {self.power!r}")

    def __call__(self, z: Tensor) -> Tensor:
        return (z + _beside(self.shift, z)) ** -self.power

    def density(self, t: Tensor) -> Tensor:
        if self.power == 0:
            return torch.zeros_like(t)
        return torch.exp((self.power - 1) * t.log() - number(self.shift) * t - math.lgamma(self.power))

    def atoms(self) -> list[tuple[float, float]]:
        return [(0.0, 1.0)] if self.power == 0 else []


@dataclass(frozen=True)
class Heat(Filter):
    """``exp(-t z)``, whose measure is a unit mass at ``t``. ``t`` may be a tensor that requires a gradient.

    >>> Heat(t=0.5).integrate(lambda t: t**2)
    0.25
    """

    t: float | Tensor = 1.0

    def __post_init__(self) -> None:
        if not 0 <= number(self.t, "the time t") < math.inf:
            raise ValueError(f"the time t must be non-negative and finite, got {self.t}")

    def __call__(self, z: Tensor) -> Tensor:
        return torch.exp(-_beside(self.t, z) * z)

    def atoms(self) -> list[tuple[float, float]]:
        return [(number(self.t), 1.0)]


def resolvent_basis(shift: float = 1.0, powers: Iterable[int] = (1, 2)) -> list[Filter]:
    """``(z + shift)^-k`` for each ``k`` in ``powers``. All share one factorisation."""
    return [Resolvent(shift, power) for power in powers]


def heat_basis(times: Iterable[float] = (1.0, 2.0)) -> list[Filter]:
    """``exp(-t z)`` for each ``t`` in ``times``."""
    return [Heat(t) for t in times]


def sample(f: Filter, points: Tensor, method: Callable[[Tensor], Tensor] | None = None) -> Tensor:
    """``f``, or one of its methods, at points on the CPU. It is evaluated on the device of its parameters."""
    devices = (tensor.device for tensor in _tensors(f) if tensor.device.type != "cpu")
    return (method or f)(points.to(next(devices, points.device))).cpu()


def _tensors(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, torch.nn.Module):
        yield from (*value.parameters(), *value.buffers())
    elif isinstance(value, Filter | dict) and type(value) not in (Heat, Resolvent):  # these two go to the points
        yield from _tensors(list((value if isinstance(value, dict) else vars(value)).values()))
    elif isinstance(value, list | tuple):
        for member in value:
            yield from _tensors(member)


def _beside(parameter: float | Tensor, z: Tensor) -> float | Tensor:
    return parameter.to(z.device) if isinstance(parameter, Tensor) and isinstance(z, Tensor) else parameter


def check_filter(f: object) -> None:
    if not isinstance(f, Filter):
        raise ValueError(f"f must be a crossres.filters.Filter, got {type(f).__name__}")


def check_no_tangent(value: Tensor, name: str) -> None:
    """Gradients reach weights and parameters by a route of their own, but a forward-mode derivative would be lost."""
    if unpack_dual(value).tangent is not None:
        raise NotImplementedError(f"forward-mode derivatives cover the features, not {name}")


def number(value: object, name: str = "value") -> float:
    """A filter's parameter as a plain float."""
    if isinstance(value, Tensor) and value.numel() == 1 and not value.is_complex():
        check_no_tangent(value, name)
        return float(value.detach())
    if isinstance(value, Real):
        return float(value)
    raise ValueError(f"{name} must be a single real number, got {value!r}")
