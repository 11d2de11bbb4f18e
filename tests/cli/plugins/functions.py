"""Methods for the tests of Python plugins."""

import ctypes
import os
import sys
import time
from pathlib import Path

import httomo_rs
import numpy as np

print("imported")
Path("imported").touch()


def identity(data):
    return data


def scale(data, factor: float = 2.0):
    """Multiplies every value."""
    return data * factor


def correct(data, flats, darks, angles):
    assert data.flags.c_contiguous
    if data.ndim == 3:
        assert flats.shape == darks.shape == (1, *data.shape[1:])
    return (data - darks) / (flats - darks) + angles.reshape(-1, *[1] * (data.ndim - 1)).astype("f4")


def neighbours(data, axis):
    padded = np.pad(data, [(1, 1) if own == axis else (0, 0) for own in range(3)], mode="edge")
    return np.delete(padded, [0, 1], axis) + np.delete(padded, [-1, -2], axis)


@httomo_rs.method(
    pattern="sinogram",
    dtype=np.uint8,
    shape=lambda input_shape, times: (input_shape[0], input_shape[1], input_shape[2] * times),
)
def widen(data, times=3):
    return np.repeat(data >> 8, times, axis=-1)


@httomo_rs.method(pattern="sinogram", side_outputs={"peak": 1.0}, slices=lambda rows: rows)
def find_peak(data, rows=(1, 3)):
    assert isinstance(rows, tuple)
    return {"peak": 1 / data.max()}


def options(data, limit=np.inf, **more):
    assert limit == np.inf
    return data + more["offset"]


def hoard(data, copies):
    held = [data + 1 for _ in range(copies)]
    time.sleep(0.05)
    return held[0]


def misbehave(data, how):
    if how == "raise":
        raise ValueError("the sample fell off")
    if how == "crash":
        os.abort()
    if how == "exit":
        sys.exit(0)
    if how == "hang":
        Path("pid.tmp").write_text(str(os.getpid()))
        os.rename("pid.tmp", "pid")
        ctypes.PyDLL(None).sleep(600)  # Holds the interpreter's lock.
    return {"none": None, "shape": data[..., 1:], "float": data / 2, "negative": -data.astype(int)}[how]
