import pytest
import torch
import torch.nn.functional as F

from crossres.training.batches import Batch
from crossres.training.losses import losses


@pytest.mark.parametrize("classes", [3, 40])
@pytest.mark.parametrize("shared", [False, True])
def test_class_losses_are_torchs_cross_entropy(classes, shared):
    out, targets = torch.randn(2, 5, classes), torch.randint(classes, (2, 9 if shared else 5))
    batch = Batch(None, slice(0, 2), targets, torch.randint(5, (2, 9)) if shared else None)
    expected = F.cross_entropy(batch.at_targets(out).mT, targets, reduction="none")
    torch.testing.assert_close(losses(out, batch, targets, None), expected)
