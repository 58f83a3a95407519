"""Forward and back substitution with sparse triangular factors, for a panel of columns at once."""

import numpy as np
from numpy import ndarray, uint64

from crossres.filters.compiled import compiled

PANEL = 64
Triangle = tuple[ndarray, ndarray, ndarray]  # the starts, columns and values of its rows, without the unit diagonal


@compiled
def solve(x: ndarray, enter: ndarray, leave: ndarray, lower: Triangle, scales: ndarray, upper: Triangle) -> ndarray:
    """``upper^-1 lower^-1 diag(scales) x``. Row ``i`` enters as row ``enter[i]``, and leaves as ``leave[i]``."""
    size, width = x.shape
    out = np.empty_like(x)
    for first in range(0, width, PANEL):
        panel = np.empty((size, min(PANEL, width - first)), x.dtype)
        start, count = uint64(first), uint64(panel.shape[1])  # unsigned, so never checked for a sign
        for i in range(size):
            row, scale = enter[i], scales[enter[i]]
            for c in range(count):
                panel[row, c] = scale * x[i, start + c]
        _eliminate(panel, lower, range(size))
        _eliminate(panel, upper, range(size - 1, -1, -1))
        for i in range(size):
            row = leave[i]
            for c in range(count):
                out[i, start + c] = panel[row, c]
    return out


@compiled
def _eliminate(panel: ndarray, triangle: Triangle, rows: range) -> None:
    """Four entries share each pass over a row, which repays setting up the vectorised loop."""
    starts, columns, values = triangle
    width, one, two, three, four = uint64(panel.shape[1]), uint64(1), uint64(2), uint64(3), uint64(4)
    for row in rows:
        i, k, end = uint64(row), uint64(starts[row]), uint64(starts[row + 1])
        while k + four <= end:
            p, q, r, s = columns[k], columns[k + one], columns[k + two], columns[k + three]
            a, b, c, d = values[k], values[k + one], values[k + two], values[k + three]
            for j in range(width):
                panel[i, j] -= a * panel[p, j] + b * panel[q, j] + c * panel[r, j] + d * panel[s, j]
            k += four
        for last in range(k, end):
            p, a = columns[last], values[last]
            for j in range(width):
                panel[i, j] -= a * panel[p, j]
