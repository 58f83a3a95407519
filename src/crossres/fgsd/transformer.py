"""FGSD features as a scikit-learn transformer."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from crossres.fgsd.blocks import MAX_NODES
from crossres.fgsd.functions import SpectralFunction
from crossres.fgsd.histogram import distance_histograms


class FGSD(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The histogram of a graph's ``n^2`` spectral distances (Verma and Zhang 2017), as a sparse row.

    Graphs are PyG ``Data`` objects, Laplacians, or networkx graphs with the optional attributes ``weight`` on
    edges and ``node_weight`` on nodes. The pair ``(x, y)`` counts ``mu_x mu_y`` times, so a row sums to the
    squared total node weight. ``fit`` learns only the number of bins. One more column, the last, counts all
    distances beyond them.

    Args:
        f: As in :func:`spectral_distance`.
        bin_width: Column ``k`` counts the distances from ``k * bin_width`` up to the next multiple.
        normalized: Use the normalised Laplacian.
        soft: Share each distance linearly between the two nearest multiples of ``bin_width``. Features are
            then continuous in the edge weights, and converge when strong edges merge nodes.
        max_nodes: Larger graphs are refused before any work is done.

    Attributes:
        n_bins_: The number of columns before the last.

    >>> import networkx as nx
    >>> fgsd = FGSD(bin_width=1.0).fit([nx.path_graph(3)])
    >>> fgsd.transform([nx.path_graph(2), nx.path_graph(5)]).toarray()
    array([[2., 2., 0., 0.],
           [5., 8., 6., 6.]])
    """

    def __init__(
        self,
        f: str | SpectralFunction = "harmonic",
        bin_width: float = 1e-4,
        *,
        normalized: bool = False,
        soft: bool = False,
        max_nodes: int = MAX_NODES,
    ) -> None:
        self.f = f
        self.bin_width = bin_width
        self.normalized = normalized
        self.soft = soft
        self.max_nodes = max_nodes

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[Any], y: Any = None) -> sp.csr_array:
        counts = distance_histograms(X, **self.get_params(deep=False))
        self.n_bins_ = counts.shape[1]
        counts.resize((counts.shape[0], self.n_bins_ + 1))
        return counts

    def transform(self, X: Iterable[Any]) -> sp.csr_array:
        check_is_fitted(self)
        return with_overflow(distance_histograms(X, **self.get_params(deep=False)), self.n_bins_)

    @property
    def _n_features_out(self) -> int:
        return self.n_bins_ + 1


def with_overflow(counts: sp.csr_array, n_bins: int) -> sp.csr_array:
    """The first ``n_bins`` columns, and the sum of all others."""
    columns = np.minimum(counts.indices, min(n_bins, counts.shape[1]))
    folded = sp.csr_array((counts.data, columns, counts.indptr), shape=(counts.shape[0], n_bins + 1), copy=True)
    folded.sum_duplicates()
    return folded
