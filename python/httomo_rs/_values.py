"""What users pass, in the forms that the engine takes, and back."""

from __future__ import annotations

import json
import operator
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._engine import Error

if TYPE_CHECKING:
    from ._engine import _Values

# Methods take these as they are, and any other type as float32.
KEPT_TYPES = ("uint8", "uint16", "uint32", "float32")


def as_numbers(given: ArrayLike, name: str) -> NDArray[Any]:
    if np.ma.is_masked(given):
        raise Error(f"`{name}` has masked values, which would be used as they are; fill them first")
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise Error(f"`{name}` is not an array: {error}") from None
    if array.dtype.kind not in "buif":
        raise Error(f"`{name}` must hold real numbers, not {array.dtype}")
    return array


def lend(given: ArrayLike, name: str, may_be_one_frame: bool = False) -> _Values:
    """Copies the values only if their type or their layout is not one of the engine's."""
    array = as_numbers(given, name)
    if array.ndim == 2 and may_be_one_frame:
        array = array[np.newaxis]
    if array.ndim != 3:
        advice = "; give one sinogram as `sinogram[:, None]`, and one projection as `projection[None]`"
        raise Error(
            f"`{name}` must be [angle, row, column], but its shape is {array.shape}{advice * (array.ndim == 2)}"
        )
    dtype = array.dtype.name if array.dtype.name in KEPT_TYPES else "float32"
    has_rows_first = not array.flags.c_contiguous and array.strides[1] > array.strides[0] >= array.strides[2]
    stored = np.require(array.swapaxes(0, 1) if has_rows_first else array, np.dtype(dtype), ["C", "A"])
    return stored.reshape(-1).view(np.uint8), dtype, array.shape, has_rows_first


def as_array(values: _Values) -> NDArray[Any]:
    memory, dtype, (frames, rows, columns), has_rows_first = values
    flat: NDArray[Any] = memory.view(dtype)
    return flat.reshape(rows, frames, columns).swapaxes(0, 1) if has_rows_first else flat.reshape(frames, rows, columns)


def as_angles(given: ArrayLike) -> NDArray[np.float64]:
    angles = as_numbers(given, "angles")
    if angles.ndim != 1:
        raise Error(f"`angles` must have one value for each projection, but its shape is {angles.shape}")
    return angles.astype(np.float64)


def as_json(value: object) -> str:
    def plain(odd: object) -> object:
        if isinstance(odd, (np.ndarray, np.generic)):
            return odd.tolist()
        if isinstance(odd, os.PathLike):
            return os.fspath(odd)
        if isinstance(odd, Mapping):
            return dict(odd)
        raise Error(f"a parameter cannot be a {type(odd).__name__}: it takes numbers, text, lists and dictionaries")

    return json.dumps(value, default=plain, ensure_ascii=False)


def checked_resources(threads: Any, device: Any) -> tuple[int | None, str | None]:
    """The engine checks their values."""
    try:
        count = None if threads is None else int(np.int64(operator.index(threads)))
    except (TypeError, OverflowError):
        raise Error(f"`threads` must be a whole number that counts threads, not {threads!r}") from None
    return count, None if device is None else str(device)
