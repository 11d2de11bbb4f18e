"""The error that ring filters leave, ours beside algotom's."""

from __future__ import annotations

import importlib
import shutil
from collections.abc import Callable, Iterator

import h5py
import numpy as np
from scipy.ndimage import gaussian_filter

from .peers import Array
from .program import Program, Step, step
from .table import print_table

VIEWS, ROWS, COLUMNS = 360, 32, 256
AXIS = 130.2
PHOTONS = 30000
FLATS = 20
FAULTS = ["None", "Single pixels", "Blemishes", "Whole columns"]
PEERS = {
    "algotom, `remove_all_stripe`": ("remove_all_stripe", (3.0, 51, 21)),
    "algotom, sorting": ("remove_stripe_based_sorting", (11,)),
    "algotom, normalisation": ("remove_stripe_based_normalization", (5,)),
    "algotom, wavelets": ("remove_stripe_based_wavelet_fft", (4, 1)),
}


def attenuation() -> Array:
    """Pores in a rod that stands beside the axis."""
    random = np.random.default_rng(1)
    turn, across = np.linspace(0, np.pi, VIEWS)[:, None, None], np.arange(COLUMNS) - AXIS

    def chord(radius: float, distance: float, direction: float, height: Array | float = 0.0) -> Array:
        square = radius**2 - (across - distance * np.cos(turn - direction)) ** 2 - height**2
        return np.asarray(2 * np.sqrt(np.maximum(square, 0)), np.float32)

    total = chord(100, 12, 0.5).repeat(ROWS, axis=1)
    for size, distance, direction, row in random.random((40, 4)):
        height = (np.arange(ROWS, dtype=np.float32) - ROWS * row)[:, None]
        total -= chord(3 + 6 * size, 75 * np.sqrt(distance), 2 * np.pi * direction, height)
    return np.asarray(gaussian_filter(total / 160, (0, 0, 0.6)), np.float32)


def expose(sample: Array, fault: str) -> tuple[Array, Array]:
    """The views and the flats, with the same noise whatever the fault."""
    random = np.random.default_rng(2)
    gain, response = np.ones((2, ROWS, COLUMNS))
    if fault == "Single pixels":
        response += random.laplace(0, 0.01, response.shape) + 0.1 * (random.random(response.shape) < 0.01)
    if fault == "Whole columns":
        response += random.normal(0, 0.05, COLUMNS) * (random.random(COLUMNS) < 0.06)
    if fault == "Blemishes":
        rows, columns = np.indices(gain.shape)
        for row, column, size in random.random((8, 3)):
            spot = np.exp(-((np.hypot(rows - ROWS * row, columns - 40 - 180 * column) / (2 + 3 * size)) ** 2))
            gain, response = gain - 0.3 * spot, response + 0.12 * spot
    light = PHOTONS * gain * np.concatenate([np.exp(-response * sample), np.ones((FLATS, ROWS, COLUMNS))])
    counts = np.float32(light + np.sqrt(light) * np.random.default_rng(3).standard_normal(light.shape))
    return np.asarray(counts)[:VIEWS], np.asarray(counts)[VIEWS:]


def volume(program: Program, views: Array, flats: Array, filters: list[Step]) -> Array:
    with h5py.File(program.folder / "scan.h5", "w") as file:
        file["exchange/data"], file["exchange/data_white"] = views, flats
        file["exchange/theta"] = np.linspace(0, 180, VIEWS)
    before = [step("standard_tomo", input="scan.h5"), step("flat_field"), step("minus_log")]
    folder = program.run([*before, *filters, step("reconstruct", center=AXIS)])
    with h5py.File(next(folder.glob("*.h5"))) as file:
        found = np.asarray(file["data"], np.float32)
    shutil.rmtree(folder)
    return found


def by_peer(views: Array, flats: Array, name: str, arguments: tuple[float, ...]) -> Array:
    """The views after one of algotom's filters, which work on transmission."""
    clean: Callable[..., Array] = getattr(importlib.import_module("algotom.prep.removal"), name)
    flat = flats.mean(axis=0)
    rows = [clean(views[:, row] / flat[row], *arguments) for row in range(ROWS)]
    return np.asarray(np.stack(rows, axis=1) * flat, np.float32)


def errors(program: Program) -> Iterator[tuple[str, ...]]:
    sample = attenuation()
    scans = [expose(sample, fault) for fault in FAULTS]
    truth = volume(program, *scans[0], [])
    scales = [np.linalg.norm(truth), *(np.linalg.norm(volume(program, *scan, []) - truth) for scan in scans[1:])]

    def row(volumes: Iterator[Array]) -> list[str]:
        return [f"{np.linalg.norm(found - truth) / scale:.1%}" for found, scale in zip(volumes, scales)]

    for ours in (step("correct_rings", center=AXIS), step("remove_rings"), step("remove_all_stripe")):
        yield f"`{ours['method']}`", *row(volume(program, *scan, [ours]) for scan in scans)
    for label, peer in PEERS.items():
        yield label, *row(volume(program, by_peer(views, flats, *peer), flats, []) for views, flats in scans)


def run(program: Program) -> None:
    print_table(
        f"A porous rod in {VIEWS} x {ROWS} x {COLUMNS}. Without a fault, the figure is how much a filter changes the "
        "volume. With one, it is the share of that fault's error that is left.",
        ["Filter", *FAULTS],
        errors(program),
    )
