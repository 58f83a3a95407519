"""Graph Laplacians with node weights, and coarsening."""

from crossres.graph.laplacian import Laplacian

__all__ = ["Laplacian"]
