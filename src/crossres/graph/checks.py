"""Validates the tensors that describe a graph."""

from numbers import Integral

import numpy as np
import torch
from torch import Tensor

from crossres.filters.autograd import untransformed
from crossres.filters.bases import check_no_tangent


def checked_index(
    index: Tensor, node_weight: Tensor | None, num_nodes: int | None, name: str
) -> tuple[np.ndarray, int]:
    """A copy of a ``(2, E)`` index, and the number of nodes, inferred if it is not given."""
    if not isinstance(index, Tensor) or index.layout != torch.strided:
        raise ValueError(f"{name} must be a dense tensor of shape (2, E), got {type(index).__name__}")
    if index.dim() != 2 or len(index) != 2:
        raise ValueError(f"{name} must have shape (2, E), got {tuple(index.shape)}")
    if index.numel() and (index.is_floating_point() or index.is_complex() or index.dtype == torch.bool):
        raise ValueError(f"{name} must hold integers, got {index.dtype}")
    array = untransformed(_array, index.cpu()).astype(np.int64, copy=False)
    needed = int(array.max(initial=-1)) + 1
    if num_nodes is None:
        num_nodes = node_weight.numel() if isinstance(node_weight, Tensor) else needed
    if not isinstance(num_nodes, Integral) or num_nodes < 0:
        raise ValueError(f"num_nodes must be a non-negative integer, got {num_nodes!r}")
    if array.min(initial=0) < 0:
        raise ValueError(f"{name} holds the negative index {array.min()}")
    if needed > num_nodes:
        raise ValueError(f"{name} holds the index {needed - 1}, out of range for {num_nodes} nodes")
    return array.astype(np.int32 if num_nodes < 2**31 else np.int64), int(num_nodes)


def checked_values(values: Tensor | None, count: int, name: str, sign: str | None = None) -> np.ndarray:
    """A float64 copy of ``count`` finite values, by default ones. ``sign``: ``positive``, ``non-negative``."""
    if values is None:
        return np.ones(count)
    if not isinstance(values, Tensor) or values.is_complex():
        raise ValueError(f"{name} must be a real tensor, got {getattr(values, 'dtype', type(values).__name__)}")
    if values.shape != (count,):
        raise ValueError(f"{name} must have shape ({count},), got {tuple(values.shape)}")
    check_no_tangent(values, name)
    array = untransformed(_array, values.detach().cpu().double()).copy()
    faults = {"NaN": np.isnan(array), "infinite": np.isinf(array)}
    if sign is not None:
        faults |= {"negative": array < 0, "zero": (array == 0) & (sign == "positive")}
    for fault, where in faults.items():
        if where.any():
            wanted = f"finite and {sign}" if sign else "finite"
            raise ValueError(f"{name} must be {wanted}, but {name}[{where.argmax()}] is {fault}")
    return array


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.numpy()  # PyG's EdgeIndex has a method of its own
