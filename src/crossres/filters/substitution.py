"""Forward and back substitution with sparse triangular factors, for a panel of columns at once."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import ndarray

from crossres.filters.compiled import compiled

PANEL = 16
Triangle = tuple[ndarray, ndarray, ndarray]  # the starts, columns and values of its rows, without the unit diagonal


@compiled
def solve(x: ndarray, enter: ndarray, leave: ndarray, lower: Triangle, scales: ndarray, upper: Triangle) -> ndarray:
    """``upper^-1 lower^-1 diag(scales) x``. Row ``i`` enters as row ``enter[i]``, and leaves as ``leave[i]``."""
    size, width = x.shape
    panel, out = np.zeros((size, PANEL), x.dtype), np.empty_like(x)
    for first in range(0, width, PANEL):
        start, count = np.uint64(first), np.uint64(min(PANEL, width - first))  # unsigned, so never checked for a sign
        for i in range(size):
            row, scale = enter[i], scales[enter[i]]
            for c in range(count):
                panel[row, c] = scale * x[i, start + c]
        for i in range(size):
            _eliminate(panel, i, lower)  # type: ignore[call-arg]
        for i in range(size - 1, -1, -1):
            _eliminate(panel, i, upper)  # type: ignore[call-arg]
        for i in range(size):
            row = leave[i]
            for c in range(count):
                out[i, start + c] = panel[row, c]
    return out


@intrinsic
def _eliminate(_: Any, panel: Any, row: Any, triangle: Any) -> Any:
    """``panel[row] -= values[k] * panel[columns[k]]`` for each entry ``k`` of the triangle's row.

    Numba vectorises only long loops, so this one is spelt out with a panel's row as one vector: three times as fast.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]) -> None:
        arrays = zip([panel, *triangle], [arguments[0], *cgutils.unpack_tuple(builder, arguments[2])], strict=True)
        rows, starts, columns, values = (context.make_array(kind)(context, builder, a).data for kind, a in arrays)
        vector, i = ir.VectorType(context.get_value_type(panel.dtype), PANEL), arguments[1]
        rows = builder.bitcast(rows, vector.as_pointer())

        def read(array: ir.Value, index: ir.Value) -> ir.Value:
            return builder.load(builder.gep(array, [index]), align=4)

        total = cgutils.alloca_once_value(builder, read(rows, i))
        first, last = read(starts, i), read(starts, builder.add(i, i.type(1)))
        with cgutils.for_range(builder, last, start=first) as loop:
            value, factor = read(values, loop.index), vector(None)
            for lane in range(PANEL):
                factor = builder.insert_element(factor, value, i.type(lane))
            term = builder.fmul(factor, read(rows, read(columns, loop.index)), flags=["contract"])
            builder.store(builder.fsub(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.load(total), builder.gep(rows, [i]), align=4)

    return types.void(panel, types.intp, triangle), emit
