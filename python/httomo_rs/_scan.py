"""Scans in files and in memory."""

from __future__ import annotations

import math
import numbers
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _engine
from ._listener import Listener
from ._values import as_angles, as_array, as_json, lend

LOADER = "standard_tomo"
MICROMETRES_PER_METRE = 1e6


class Frames:
    """Frames in a file. Indexing reads only what it asks for, and gives a NumPy array.

    Each axis takes an index, a slice, a list of indices or a mask. Several lists pick along their own axes, as in h5py.
    """

    def __init__(self, frames: _engine.Frames) -> None:
        self._frames = frames
        self.shape = frames.shape
        self.dtype: np.dtype[Any] = np.dtype(frames.dtype)
        self.ndim = len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<Frames {self.shape} {self.dtype}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> NDArray[Any]:
        keys = list(key) if isinstance(key, tuple) else [key]
        missing = [slice(None)] * (self.ndim - sum(own is not None and own is not ... for own in keys))
        ellipsis = next((place for place, own in enumerate(keys) if own is ...), len(keys))
        keys[ellipsis : ellipsis + 1] = missing
        picks = [own for own in keys if own is not None]
        if len(picks) != self.ndim or any(own is ... for own in picks):
            raise IndexError(f"too many indices for {self.ndim} axes")
        wanted = [np.arange(length)[own] for length, own in zip(self.shape, picks)]
        frames, rows, columns = (np.unique(indices) for indices in wanted)
        span = (int(columns[0]), int(columns[-1]) + 1) if columns.size else (0, 0)
        values = as_array(self._frames.read(frames.tolist(), rows.tolist(), span, Listener()))
        for axis, (indices, read) in enumerate(zip(wanted, (frames, rows, np.arange(*span)))):
            if not np.array_equal(np.ravel(indices), read):
                values = values.take(np.searchsorted(read, np.ravel(indices)), axis)
        shapes = map(np.shape, wanted)
        shape = [length for own in keys for length in ((1,) if own is None else next(shapes))]
        result: NDArray[Any] = values.reshape(shape)[()]
        return result


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """Projections, with what is known of them.

    projections: `[angle, row, column]`, or a volume.
    angles: One for each projection, in radians.
    flats, darks: `[frame, row, column]`, or one frame.
    pixel_size: At the sample, in µm.
    energy: In keV.
    distance: From the sample to the detector, in m.
    """

    projections: NDArray[Any] | Frames
    angles: NDArray[Any] | None = None
    flats: NDArray[Any] | Frames | None = None
    darks: NDArray[Any] | Frames | None = None
    pixel_size: float | None = None
    energy: float | None = None
    distance: float | None = None
    # The path and the loader's parameters, if `open` has made it. A changed copy has none.
    _source: tuple[Path, dict[str, Any]] | None = field(default=None, init=False)

    def __repr__(self) -> str:
        shapes = {name: np.shape(getattr(self, name)) for name in ("projections", "angles", "flats", "darks")}
        return f"<Scan: {', '.join(f'{name} {shape}' for name, shape in shapes.items() if shape)}>"


def lent(
    projections: ArrayLike,
    angles: ArrayLike | None = None,
    flats: ArrayLike | None = None,
    darks: ArrayLike | None = None,
    name: str = "data",
    quantity: str | None = None,
) -> dict[str, Any]:
    """Arrays as the engine takes them."""
    return {
        "projections": lend(projections, name),
        "angles": None if angles is None else as_angles(angles).tolist(),
        "flats": None if flats is None else lend(flats, "flats", may_be_one_frame=True),
        "darks": None if darks is None else lend(darks, "darks", may_be_one_frame=True),
        "quantity": None if quantity is None else str(quantity),
        **dict.fromkeys(("pixel_size", "energy", "distance")),
    }


def lent_scan(scan: Scan) -> dict[str, Any]:
    given = lent(scan.projections, scan.angles, scan.flats, scan.darks, "projections")
    for name, scale in (("pixel_size", MICROMETRES_PER_METRE), ("energy", 1), ("distance", 1)):
        value = getattr(scan, name)
        if value is not None and not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
            raise _engine.Error(f"`{name}` must be a number above 0, not {value!r}")
        given[name] = None if value is None else float(value) / scale
    return given


def open(path: str | os.PathLike[str], **parameters: Any) -> Scan:
    """Opens any scan, result or volume that the command can load. No frame is read until it is indexed.

    The parameters are those of the loader `standard_tomo`, such as `preview` and `bin`. The frames are as they are
    stored: only `run` checks a scan's health and repairs it.
    """
    if "input" in parameters:
        raise _engine.Error("`open` takes the scan as its first argument, and no `input`")
    found = _engine.open(as_json([{"method": LOADER, "parameters": parameters}]), Path(path), Listener())
    projections, flats, darks = (found[name] and Frames(found[name]) for name in ("projections", "flats", "darks"))
    angles = None if found["angles"] is None else np.array(found["angles"])
    pixel_size = found["pixel_size"] and found["pixel_size"] * MICROMETRES_PER_METRE
    scan = Scan(projections, angles, flats, darks, pixel_size, found["energy"], found["distance"])
    if angles is not None:
        # `run` reads the file again, and would not see a change.
        angles.flags.writeable = False
    object.__setattr__(scan, "_source", (Path(path).absolute(), parameters))
    return scan
