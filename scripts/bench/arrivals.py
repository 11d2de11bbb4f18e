"""How fast `run --follow` takes in frames, and what is left to do when the scan ends."""

import subprocess
import time

import h5py
import hdf5plugin

from .program import Program, step
from .table import print_table

VIEWS, ROWS, COLUMNS = 900, 256, 2048
RATES = 100, 200, 400, 800
ENTRY = "entry/instrument/detector/data", "entry/instrument/detector/image_key", "entry/sample/rotation_angle"
LIST_CHUNKS: dict[str, object] = {"chunks": (256,)}
STEPS = [step(method) for method in ("standard_tomo", "flat_field", "find_center", "minus_log", "reconstruct")]


def follow(program: Program, rate: int) -> tuple[int, int, float]:
    """Writes `packed.nxs` again at this rate. Gives the frames a second that were written, the frames that were not
    decoded yet when it ended, and the time from then to the end of the run."""
    path, folder = program.folder / f"scan{rate}.nxs", program.folder / "live"
    options = "--input", path, "--output-folder-name", folder, "--follow"
    command = [str(word) for word in (program.binary, "run", program.pipeline(STEPS), *options)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        with h5py.File(program.folder / "packed.nxs") as source, h5py.File(path, "w", libver=("v110", "v110")) as file:
            file["entry/definition"] = "NXtomo"
            whole = [source[name] for name in ENTRY]
            growing = [
                file.create_dataset(name, (0, *it.shape[1:]), it.dtype, maxshape=(None, *it.shape[1:]), **packing)
                for name, it, packing in zip(ENTRY, whole, (frame_chunks(), LIST_CHUNKS, LIST_CHUNKS))
            ]
            file.swmr_mode = True
            count, started = len(whole[0]), time.perf_counter()
            for frame in range(count):
                time.sleep(max(0.0, started + frame / rate - time.perf_counter()))
                for dataset in growing:
                    dataset.resize(frame + 1, axis=0)
                # A detector sends its frames compressed, so that takes no time here.
                growing[0].id.write_direct_chunk((frame, 0, 0), whole[0].id.read_direct_chunk((frame, 0, 0))[1])
                growing[1][frame], growing[2][frame] = whole[1][frame], whole[2][frame]
                for dataset in growing:
                    dataset.flush()
            decoded = (folder / ".record/decoded-frames").stat().st_size // (2 * ROWS * COLUMNS)
        ended = time.perf_counter()
        if run.wait() != 0:
            raise RuntimeError("the run has failed")
    return round(count / (ended - started)), count - decoded, time.perf_counter() - ended


def frame_chunks() -> dict[str, object]:
    return {"chunks": (1, ROWS, COLUMNS), **hdf5plugin.Bitshuffle()}


def run(program: Program) -> None:
    program.call("simulate", "plain.nxs", f"--angles={VIEWS}", f"--rows={ROWS}", f"--columns={COLUMNS}")
    with h5py.File(program.folder / "plain.nxs") as source, h5py.File(program.folder / "packed.nxs", "w") as file:
        file["entry/definition"] = "NXtomo"
        for name in ENTRY:
            file.create_dataset(name, data=source[name], **(frame_chunks() if name == ENTRY[0] else {}))
    started = time.perf_counter()
    program.run(STEPS, "--input", "packed.nxs", name="live")
    print_table(
        f"{VIEWS} views of {ROWS} x {COLUMNS}, compressed by bitshuffle and LZ4. "
        f"A run that starts after the scan takes {time.perf_counter() - started:.1f} s.",
        ["Frames a second", "Frames behind at the end", "From the last frame to the volume (s)"],
        (follow(program, rate) for rate in RATES),
    )
