"""The loss of each target, for outputs ``(seeds, outputs, columns)``."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor

from crossres.training.batches import Batch

VALUE_LOSSES: dict[str, Callable[..., Tensor]] = {"l1": F.l1_loss, "mse": F.mse_loss, "huber": F.huber_loss}


def losses(out: Tensor, batch: Batch, targets: Tensor, loss: str | None) -> Tensor:
    """``(S, T)``. On a coarse node, these add up to the cross-entropy with its training nodes' histogram."""
    if targets.is_floating_point():
        return VALUE_LOSSES[loss or "l1"](batch.at_targets(out), targets, reduction="none").mean(-1)
    logarithms = out.mT.log_softmax(1)  # far faster along a middle dimension, if there are few classes
    if batch.rows is None:
        return -logarithms.gather(1, targets.unsqueeze(1)).squeeze(1)
    return -logarithms.flatten(1).gather(1, targets * out.shape[1] + batch.rows)


def scores(out: Tensor, batch: Batch, targets: Tensor, scale: Tensor) -> Tensor:
    """``(S, T)``: 100 for a right class; or the absolute error, in the unit that ``scale``, ``(S, columns)``, gives."""
    if targets.is_floating_point():
        return ((batch.at_targets(out) - targets).abs() * scale.unsqueeze(1)).mean(-1)
    return 100.0 * (batch.at_targets(out.argmax(-1, keepdim=True)).squeeze(-1) == targets)
