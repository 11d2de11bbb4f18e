"""How fast volumes read, datasets are rechunked and scans load. It needs 13 GB of disk."""

import os
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import hdf5plugin

from .program import Program, step
from .table import print_table
from .timing import evict, median_of, timed

DATA = "entry/data/data"
SIDE = 1024
PLANES = [100, 300, 500, 700, 900]
CODECS = {
    "gzip": {"compression": "gzip", "compression_opts": 1, "shuffle": True},
    "bitshuffle with LZ4": dict(hdf5plugin.Bitshuffle()),
    "Blosc with LZ4": dict(hdf5plugin.Blosc()),
    "Zstandard": dict(hdf5plugin.Zstd()),
}
FRAMES_AT_ONCE = 32
LOADS = 7

Row = tuple[object, ...]


def run(program: Program) -> None:
    cubes, slices = make_volumes(program)
    print_table(
        f"Reading one plane of a {SIDE}³ float32 volume with h5py, as the median of {len(PLANES)} planes.",
        ["Plane", "Cubes, warm (s)", "Cubes, cold (s)", "Slices, cold (s)", "Times as fast, cold"],
        plane_reads(cubes, slices),
    )
    cubes.unlink()
    print_table(
        "Rechunking its 4 GiB from slices with `--max-memory 1G`, from a cold cache and synced.",
        ["To", "Wall (s)", "CPU (s)", "Times the copy"],
        rechunking(program, slices),
    )
    slices.unlink()
    print_table(
        "Loading 1800 frames of 512 x 1024 uint16, compressed one by one, from a warm cache; ours is a whole run. "
        f"Medians over {LOADS} pairs of runs.",
        ["Codec", "h5py (s)", "httomo-rs (s)", "Times as fast"],
        loading(program),
    )


def make_volumes(program: Program) -> tuple[Path, Path]:
    """The same reconstruction in cubic HDF5 chunks, and with a chunk for each z."""
    reconstruct = step("FBP3d_tomobar", center=SIDE / 2 + 3) | {"save_result": False}
    scan = step("simulate", angles=90, rows=SIDE, columns=SIDE)
    folder = program.run(
        [scan, step("dark_flat_field_correction"), step("minus_log"), reconstruct, step("save_volume")]
    )
    program.call("rechunk", folder / "volume.nxs", "slices.nxs", "--chunks", "projections")
    return folder / "volume.nxs", program.folder / "slices.nxs"


def plane_reads(cubes: Path, slices: Path) -> Iterator[Row]:
    for axis, name in enumerate("zyx"):
        warm, cold = plane_seconds(cubes, axis, cold=False), plane_seconds(cubes, axis, cold=True)
        baseline = plane_seconds(slices, axis, cold=True)
        yield f"constant {name}", warm, cold, baseline, baseline / cold


def plane_seconds(path: Path, axis: int, *, cold: bool) -> float:
    def read(index: int) -> object:
        with h5py.File(path) as file:
            return file[DATA][(slice(None),) * axis + (index,)]

    seconds = []
    for index in PLANES:
        if cold:
            evict(path)
        else:
            read(index)
        seconds.append(timed(partial(read, index)).wall)
    return sorted(seconds)[len(seconds) // 2]


def rechunking(program: Program, source: Path) -> Iterator[Row]:
    folder = program.folder / "rechunked"

    def prepare() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        evict(source)

    def copy() -> None:
        subprocess.run(["cp", "--reflink=never", source, folder / "copy"], check=True)
        subprocess.run(["sync", folder / "copy"], check=True)

    baseline = median_of(3, copy, prepare)
    yield "`cp`, then `sync`", *baseline, 1.0
    for chunks, name in [("sinograms", "a.h5"), ("cubes", "a.h5"), ("cubes", "a.zarr")]:
        rechunk = partial(program.call, "rechunk", source, folder / name, "--chunks", chunks, "--max-memory", "1G")
        seconds = median_of(3, rechunk, prepare)
        kind = "Zarr with a pyramid" if name.endswith("zarr") else "HDF5"
        yield f"{chunks}, {kind}", *seconds, seconds.wall / baseline.wall
    shutil.rmtree(folder)


def loading(program: Program) -> Iterator[Row]:
    program.call("simulate", "scan.nxs", "--angles", 1800, "--rows", 512, "--columns", 1024, "--darks", 0, "--flats", 0)
    with h5py.File(program.folder / "scan.nxs") as scan:
        frames = scan["entry/data/data"][:]
    path = program.folder / "compressed.h5"
    for codec, settings in CODECS.items():
        with h5py.File(path, "w") as file:
            file.create_dataset("exchange/data", data=frames, chunks=(1, *frames.shape[1:]), **settings)
        # A run syncs its log, which would wait for this file.
        os.sync()
        load = partial(program.run, [step("standard_tomo", input=str(path))])
        pairs = [(timed(partial(read_frames, path)).wall, timed(load).wall) for _ in range(LOADS)]
        yield codec, *map(statistics.median, zip(*pairs)), statistics.median(theirs / ours for theirs, ours in pairs)


def read_frames(path: Path) -> None:
    """Into one buffer that is reused, which is h5py's fastest way."""
    with h5py.File(path) as file:
        data = file["exchange/data"]
        buffer = data[:FRAMES_AT_ONCE]
        for start in range(FRAMES_AT_ONCE, len(data), FRAMES_AT_ONCE):
            data.read_direct(buffer[: len(data) - start], slice(start, start + FRAMES_AT_ONCE))
