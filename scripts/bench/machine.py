"""What one core of this machine can do at best."""

import os

import numpy as np
import scipy.fft
from threadpoolctl import threadpool_limits

from .program import Program
from .table import print_table
from .timing import median_of

SIDE = 4096


def run(_: Program) -> None:
    values = np.random.default_rng(0).standard_normal((SIDE, 2 * SIDE), dtype=np.float32)
    source = np.tile(values, 4)
    target, square = source.copy(), values[:, :SIDE].copy()
    with threadpool_limits(1):
        copying = median_of(5, lambda: np.copyto(target, source)).wall
        multiplying = median_of(3, lambda: square @ square).wall
    transform = median_of(5, lambda: scipy.fft.fft2(values.view(np.complex64), norm="ortho", overwrite_x=True)).wall
    print_table(
        f"One of {len(os.sched_getaffinity(0))} cores.",
        ["Limit", "Measured as", "Rate"],
        [
            ("Memory", "bytes read and written by a copy of 512 MiB", f"{2 * source.nbytes / copying / 1e9:.1f} GB/s"),
            ("Arithmetic", "a float32 matrix product in OpenBLAS", f"{2 * SIDE**3 / multiplying / 1e9:.0f} GFLOP/s"),
            ("Yardstick", f"SciPy's `fft2` of {SIDE} x {SIDE} complex64", f"{1e3 * transform:.0f} ms"),
        ],
    )
