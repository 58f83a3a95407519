"""The loss of each target, for outputs ``(seeds, outputs, columns)``."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from crossres.training.batches import Batch

MANY_CLASSES = 32
VALUE_LOSSES: dict[str, Callable[..., Tensor]] = {"l1": F.l1_loss, "mse": F.mse_loss, "huber": F.huber_loss}


def losses(out: Tensor, batch: Batch, targets: Tensor, loss: str | None) -> Tensor:
    """``(S, T)``. On a coarse node, these add up to the cross-entropy with its training nodes' histogram."""
    if targets.is_floating_point():
        return VALUE_LOSSES[loss or "l1"](batch.at_targets(out), targets, reduction="none").mean(-1)
    _, outputs, classes = out.shape
    rows = torch.arange(outputs, device=out.device) if batch.rows is None else batch.rows
    if classes < MANY_CLASSES:  # far faster along a middle dimension
        return -out.mT.log_softmax(1).flatten(1).gather(1, targets * outputs + rows)
    return -out.log_softmax(2).flatten(1).gather(1, rows * classes + targets)


def scores(out: Tensor, batch: Batch, targets: Tensor, scale: Tensor) -> Tensor:
    """``(S, T)``: 100 for a right class; or the absolute error, in the unit that ``scale``, ``(S, columns)``, gives."""
    if targets.is_floating_point():
        return ((batch.at_targets(out) - targets).abs() * scale.unsqueeze(1)).mean(-1)
    return 100.0 * (batch.at_targets(out.argmax(-1, keepdim=True)).squeeze(-1) == targets)
