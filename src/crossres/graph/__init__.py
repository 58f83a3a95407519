"""Graph Laplacians with node weights, meshes and coarsening."""

from crossres.graph.coarsening import Coarsening, coarsen
from crossres.graph.laplacian import Laplacian
from crossres.graph.mesh import from_mesh
from crossres.graph.operator import CharacteristicOperator

__all__ = ["CharacteristicOperator", "Coarsening", "Laplacian", "coarsen", "from_mesh"]
