"""Removes zingers by comparing each projection with its neighbours, which leaves fine static detail alone."""

import httomo_rs
import numpy as np
from numpy.typing import NDArray

__version__ = "1.0.0"


@httomo_rs.method(pattern="projection", halo=1, dtype="float32", memory_factor=3)
def remove_flashes(
    data: NDArray[np.float32], flats: NDArray[np.float32], threshold: float = 0.2
) -> NDArray[np.float32]:
    """Replaces pixels that are bright in one projection only by the mean of the two projections around it.

    A flash exceeds both neighbours by `threshold` times the flat. Use it before the flat correction.
    The first and the last projection stay as they are.
    """
    before, inner, after = data[:-2], data[1:-1], data[2:]
    is_flash = inner - np.maximum(before, after) > threshold * flats
    np.copyto(inner, (before + after) / 2, where=is_flash)
    return data
