"""How inner loops are compiled."""

from numba import njit

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning. Machine code is cached on disk.
compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")
