"""The networks of several seeds, called as one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from crossres.nn.inputs import Inputs
from crossres.nn.model import Model
from crossres.training.replay import Tensors


class Stack(nn.Module):
    """If they run ``together``, under ``vmap``, each network's weights are a view of the stacked ones."""

    def __init__(self, networks: Sequence[Model], together: bool) -> None:
        super().__init__()
        self.networks, self.together = nn.ModuleList(networks), together
        parameters, buffers = stack_module_state(list(networks)) if together else ({}, {})
        self.num_members = len(networks[0].members())
        self.names = [*parameters, *buffers]
        values = [*parameters.values(), *buffers.values()]
        self.values = nn.ParameterList(nn.Parameter(value.detach(), value.requires_grad) for value in values)
        for row, network in enumerate(networks):
            own = dict([*network.named_parameters(), *network.named_buffers()])
            for name, value in zip(self.names, self.values, strict=True):
                own[name].data = value.data[row]

    def trained(self) -> list[nn.Parameter]:
        return list((self.values if self.together else self.networks).parameters())

    def forward(self, inputs: Inputs, seeds: slice, member: int | None = None) -> Tensor:
        """``(seeds, outputs, columns)``, maybe of one ``member``. The inputs of one seed have no dimension for it."""
        count = seeds.stop - seeds.start
        if not self.together:
            network: Any = self.networks[seeds.start]
            out = (network if member is None else network.members()[member])(inputs)
        elif count == 1:
            state = {name: value[seeds.start] for name, value in zip(self.names, self.values, strict=True)}
            out = functional_call(self.networks[0], state, (inputs,))
        else:
            out = self._all(inputs)
        return out.reshape(count, -1, out.shape[-1])

    def _all(self, inputs: Inputs) -> Tensor:
        @vmap
        def call(state: Tensors, tensors: Tensors) -> Tensor:
            return functional_call(self.networks[0], state, (replace(inputs, **tensors),))

        return call(dict(zip(self.names, self.values, strict=True)), inputs.tensors())
