"""How fast scans load."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import hdf5plugin

from .program import Program, step
from .table import print_table
from .timing import median_of

CODECS = {
    "gzip": {"compression": "gzip", "compression_opts": 1, "shuffle": True},
    "bitshuffle with LZ4": dict(hdf5plugin.Bitshuffle()),
    "Blosc with LZ4": dict(hdf5plugin.Blosc()),
    "Zstandard": dict(hdf5plugin.Zstd()),
}
FRAMES_AT_ONCE = 32


def run(program: Program) -> None:
    print_table(
        "Loading 900 frames of 512 x 1024 uint16, compressed one by one, from a warm cache; ours is a whole run.",
        ["Codec", "h5py (s)", "httomo-rs (s)", "Times as fast"],
        loading(program),
    )


def loading(program: Program) -> Iterator[tuple[object, ...]]:
    program.call("simulate", "scan.nxs", "--angles", 900, "--rows", 512, "--columns", 1024, "--darks", 0, "--flats", 0)
    with h5py.File(program.folder / "scan.nxs") as scan:
        frames = scan["entry/data/data"][:]
    path = program.folder / "compressed.h5"
    for codec, settings in CODECS.items():
        with h5py.File(path, "w") as file:
            file.create_dataset("exchange/data", data=frames, chunks=(1, *frames.shape[1:]), **settings)
        theirs = median_of(3, lambda: read_frames(path)).wall
        ours = median_of(3, lambda: program.run([step("standard_tomo", input=str(path))])).wall
        yield codec, theirs, ours, theirs / ours


def read_frames(path: Path) -> None:
    """Into one buffer that is reused, which is h5py's fastest way."""
    with h5py.File(path) as file:
        data = file["exchange/data"]
        buffer = data[:FRAMES_AT_ONCE]
        for start in range(FRAMES_AT_ONCE, len(data), FRAMES_AT_ONCE):
            data.read_direct(buffer[: len(data) - start], slice(start, start + FRAMES_AT_ONCE))
