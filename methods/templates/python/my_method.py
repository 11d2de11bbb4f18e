"""A plugin for httomo-rs."""

import httomo_rs
import numpy as np
from numpy.typing import NDArray

__version__ = "0.1.0"


@httomo_rs.method(pattern="sinogram", dtype="float32", memory_factor=2)
def my_method(data: NDArray[np.float32], weight: float = 1.0) -> NDArray[np.float32]:
    """Subtracts from each detector pixel a part of its mean over all angles."""
    # `data` is [angle, row, column]: all angles and columns of a few rows.
    means = data.mean(axis=0, dtype=np.float64)
    result: NDArray[np.float32] = data - (weight * means).astype(np.float32)
    return result
