"""Graph Laplacians with node weights, and coarsening."""

from crossres.graph.coarsening import Coarsening, coarsen
from crossres.graph.laplacian import Laplacian

__all__ = ["Coarsening", "Laplacian", "coarsen"]
