"""From SciPy's matrices back to PyG."""

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data


def to_data(adjacency: sp.csr_array, mass: np.ndarray, dtype: torch.dtype, device: torch.device) -> Data:
    """The graph in which ``adjacency[i, j]`` weighs the edge ``j -> i``, with its edges sorted by source."""
    edges = adjacency.T.tocsr().tocoo()
    return Data(
        edge_index=torch.from_numpy(np.stack([edges.row, edges.col])).long(),
        edge_weight=torch.from_numpy(edges.data).to(dtype),
        node_weight=torch.from_numpy(mass).to(dtype),
        num_nodes=len(mass),
    ).to(device)
