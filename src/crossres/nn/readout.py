"""From node features to a graph's embedding."""

from collections.abc import Callable

from torch import Tensor


def _mean(x: Tensor, weight: Tensor) -> Tensor:
    present = weight.sign()
    return (present / present.sum(-2, keepdim=True)).mT @ x


def _softmax(x: Tensor, weight: Tensor) -> Tensor:
    """A smooth maximum of each channel, for what depends on a few sites and not on the graph's size."""
    return ((x + weight.log()).softmax(-2) * x).sum(-2, keepdim=True)


# x is (..., n, F) and weight (..., n, 1), zero at padding; the result is (..., 1, F).
READOUTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mean": _mean,
    "sum": lambda x, weight: weight.sign().mT @ x,
    "mass": lambda x, weight: weight.mT @ x.abs(),  # appendix I.8 of Koke et al. 2024
    "signed_mass": lambda x, weight: weight.mT @ x,
    "additive": lambda x, weight: weight.mT @ x,  # of the head's output for each node
    "softmax": _softmax,
}
