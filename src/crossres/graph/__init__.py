"""Graph Laplacians with node weights, and coarsening."""

from crossres.graph.coarsening import Coarsening, coarsen
from crossres.graph.laplacian import Laplacian
from crossres.graph.operator import CharacteristicOperator

__all__ = ["CharacteristicOperator", "Coarsening", "Laplacian", "coarsen"]
