"""The peers' side of each comparison, in a process of its own: `python -m bench.peers NAME SCAN`.

It prints the seconds that one slice took. Each peer is imported only by the function that uses it.
"""

import importlib
import sys
import time
from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from .usage import CENTRE

Array = NDArray[np.float32]
Work = Callable[[], object]
DISTORTION = [1.0, 1e-6, 2e-9]
ASTRA_THINNING = 16


def transmission(path: str, angles: slice, rows: slice) -> Array:
    """Projections of a simulated scan, over its mean flat."""
    with h5py.File(path) as file:
        data, keys = file["entry/data/data"], file["entry/instrument/detector/image_key"][:]
        frames = [np.flatnonzero(keys == key) for key in range(3)]
        flat, dark = (data[indices[0] : indices[-1] + 1, rows].mean(axis=0) for indices in frames[1:])
        chosen = frames[0][angles]
        return np.asarray((data[chosen[0] : chosen[-1] + 1, rows] - dark) / (flat - dark), np.float32)


def astra(sinogram: Array, algorithm: str) -> Array:
    """One pass of a CPU algorithm over a half turn whose axis is in the middle."""
    toolbox = importlib.import_module("astra")
    views, columns = sinogram.shape
    image = toolbox.create_vol_geom(columns, columns)
    rays = toolbox.create_proj_geom("parallel", 1.0, columns, np.linspace(0, np.pi, views))
    projector = toolbox.create_projector("linear", rays, image)
    return np.asarray(toolbox.create_reconstruction(algorithm, projector, sinogram, iterations=1)[1], np.float32)


def prepare(name: str, path: str) -> tuple[Work, float]:
    """The work, and how many slices it is worth."""

    def call(function: str, *arguments: Any, **keywords: Any) -> Work:
        module, _, attribute = function.rpartition(".")
        found = getattr(importlib.import_module(module), attribute)
        return lambda: found(*arguments, **keywords)

    if name in ("nabu paganin", "httomolib paganin", "algotom distortion"):
        frames = transmission(path, slice(0, 1), slice(None))
        if name == "httomolib paganin":
            return call("httomolib.prep.phase.paganin_filter", frames), 1
        if name == "algotom distortion":
            return call("algotom.prep.correction.unwarp_projection", frames[0], 1280, 1080, DISTORTION), 1
        retrieval = importlib.import_module("nabu.preproc.phase").PaganinPhaseRetrieval(frames[0].shape)
        return lambda: retrieval.apply_filter(frames[0]), 1
    rows = transmission(path, slice(None), slice(0, 4))
    one, angles = np.ascontiguousarray(rows[:, 0]), np.linspace(0, np.pi, len(rows))
    thinned = np.ascontiguousarray(one[::ASTRA_THINNING])
    choices: dict[str, Callable[[], tuple[Work, float]]] = {
        "algotom dfi": lambda: (call("algotom.rec.reconstruction.dfi_reconstruction", one, CENTRE, ncore=1), 1),
        "algotom all": lambda: (call("algotom.prep.removal.remove_all_stripe", one, 3.0, 61, 21), 1),
        "algotom sorting": lambda: (call("algotom.prep.removal.remove_stripe_based_sorting", one, 21), 1),
        "algotom wavelet": lambda: (call("algotom.prep.removal.remove_stripe_based_wavelet_fft", one, 7, 2, "db5"), 1),
        "algotom centre": lambda: (call("algotom.prep.calculation.find_center_vo", one, 1230, 1330, ncore=1), 1),
        "algotom stitch": lambda: (call("algotom.prep.conversion.convert_sinogram_360_to_180", one, (200, 1)), 1),
        "scipy median": lambda: (call("scipy.ndimage.median_filter", rows, 3), 4),
        "skimage tv": lambda: (call("skimage.restoration.denoise_tv_chambolle", rows, eps=0, max_num_iter=10), 40),
        "astra sirt": lambda: (lambda: astra(thinned, "SIRT"), len(thinned) / len(one)),
        "tomopy gridrec": lambda: (call("tomopy.recon", rows, angles, CENTRE, algorithm="gridrec", ncore=1), 4),
        "tomopy all": lambda: (call("tomopy.remove_all_stripe", rows[:, :1], ncore=1), 1),
        "tomopy sorting": lambda: (call("tomopy.remove_stripe_based_sorting", rows, 21, ncore=1), 4),
        "tomopy wavelet": lambda: (call("tomopy.remove_stripe_fw", rows, 7, ncore=1), 4),
        "tomopy outlier": lambda: (call("tomopy.remove_outlier3d", rows, 0.1, 3, ncore=1), 4),
    }
    return choices[name]()


def main(name: str, path: str) -> None:
    """A quick peer runs again, so that its first call's compiling and planning do not count."""
    work, slices = prepare(name, path)
    times: list[float] = []
    while len(times) < 3 and sum(times) < 3:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    print(min(times) / slices)


if __name__ == "__main__":
    main(*sys.argv[1:])
