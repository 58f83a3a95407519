"""How far a network's embeddings move between two resolutions."""

from typing import Any

from torch import Tensor


def distance_rows(fine: Tensor, coarse: Tensor, **axes: Any) -> list[dict[str, Any]]:
    """The mean distance, also relative to that between different graphs: a constant embedding must not win."""
    distance = (fine - coarse).norm(dim=-1).mean()
    spread = (coarse - coarse.roll(1, 0)).norm(dim=-1).mean()
    values = {"distance": distance, "relative_distance": distance / spread}
    return [axes | {"metric": metric, "value": value.item(), "unit": ""} for metric, value in values.items()]
