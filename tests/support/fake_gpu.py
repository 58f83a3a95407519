"""Fake CUDA tensors, which compute on the CPU but say that they are on a GPU, and are refused where such are.

torch's own fake tensors hold no values, and cannot even be sliced without a build for CUDA. These check each call from
Python, so not the inside of a backward pass; and they say nothing about kernels, memory or speed.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

CUDA = torch.device("cuda", 0)
PROPERTIES = {"device": CUDA, "is_cuda": True, "is_cpu": False}
FOLLOW_THE_FIRST = {"copy_", "expand_as", "view_as", "reshape_as", "_has_compatible_shallow_copy_type"}
UNCHECKED = {"_parse_to", "data", "grad", "backward"}  # as functions or setters
RUNTIME = {
    "is_available": lambda: True,
    "device_count": lambda: 1,
    "set_device": lambda device: None,
    "get_device_capability": lambda device=None: (7, 5),
    "get_rng_state_all": list,
    "set_rng_state_all": lambda states: None,
    "default_generators": (torch.default_generator,),
    "graph_pool_handle": object,
    "is_current_stream_capturing": lambda: False,
}


def _tensors(value) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


def _memory(tensor):
    """What carries the mark: the storage, so that views, parameters and the tensors under ``vmap`` share it."""
    if torch.nn.parameter.is_lazy(tensor) or tensor.layout != torch.strided:
        return tensor
    return torch.func.debug_unwrap(tensor).untyped_storage()


def _on_gpu(tensor) -> bool:
    return getattr(_memory(tensor), "on_gpu", False)


def _placed(result, on_gpu):
    for tensor in _tensors(result):
        _memory(tensor).on_gpu = on_gpu
    return result


class FakeCUDA(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        if name == "__get__":
            if (name := func.__self__.__name__) in PROPERTIES:
                return PROPERTIES[name] if _on_gpu(args[0]) else func(*args)
        elif (func.__self__.__name__ if name == "__set__" else name) in UNCHECKED:
            return func(*args, **kwargs)
        given = list(_tensors([args, kwargs]))
        if name in ("to", "cpu", "cuda", "type_as") or kwargs.get("device") is not None:
            return self._send(func, list(args), kwargs, given)
        if not any(map(_on_gpu, given)):
            return func(*args, **kwargs)
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in FOLLOW_THE_FIRST:
            given = given[:1]
        elif name in ("__getitem__", "__setitem__") and _on_gpu(args[0]):  # indices may be on the CPU
            given = [args[0], *_tensors(args[2:])]
        written = name.endswith("_") and not name.endswith("__")
        on_cpu = [each for each in given if not _on_gpu(each) and (each.ndim or (written and each is given[0]))]
        if on_cpu and any(map(_on_gpu, given)):
            raise RuntimeError(f"{name} expected all tensors to be on the same device, but found cuda:0 and cpu")
        return _placed(func(*args, **kwargs), any(map(_on_gpu, given)))

    def _send(self, func, args, kwargs, given):
        """A call that makes a tensor on some device, or moves one there."""
        name, places = func.__name__, [kwargs.get("device")]
        if name == "to":
            places += [arg for arg in args[1:] if isinstance(arg, str | torch.device)]
            args = ["cpu" if isinstance(arg, str | torch.device) else arg for arg in args]
        place = next(filter(None, places), name if name in ("cpu", "cuda") else None)
        to_gpu = _on_gpu(given[-1]) if place is None else torch.device(place).type == "cuda"
        kwargs |= {"device": "cpu"} if kwargs.get("device") else {}
        result = args[0] if name == "cuda" else func(*args, **kwargs)
        borrowed = not given or _on_gpu(given[0]) != to_gpu  # it may share a NumPy array's memory, or its source's
        if borrowed and (given or to_gpu):
            result = result.clone() if given else result.detach().clone().requires_grad_(result.requires_grad)
        return _placed(result, to_gpu)


@contextmanager
def fake_gpu():
    with pytest.MonkeyPatch.context() as patch, FakeCUDA():
        for name, value in RUNTIME.items():
            patch.setattr(torch.cuda, name, value)
        patch.setattr(torch.accelerator, "current_accelerator", lambda *_, **__: None)  # which would look for a driver
        patch.setattr("crossres.training.replay.MAX_GRAPHS", 0)  # nothing can be captured
        yield
