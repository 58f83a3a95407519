"""Laplace-transform filters, and the back ends that apply them."""

from crossres.filters.bases import Filter, Heat, Resolvent, heat_basis, resolvent_basis
from crossres.filters.system import SolverError

__all__ = ["Filter", "Heat", "Resolvent", "SolverError", "heat_basis", "resolvent_basis"]
