"""Whole pipelines, files included: their speed, and their use of a second core."""

import os
import shutil
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

from .program import Program, Step, step
from .table import print_table
from .timing import timed
from .usage import SINOGRAMS, Usage, simulate, traced, use


def named(module: str, method: str, **parameters: object) -> Step:
    return step(method, **parameters) | {"module_path": module}


LOADER = named(
    "httomo.data.hdf.loaders", "standard_tomo", data_path="auto", image_key_path="auto", rotation_angles="auto"
)
PUBLISHED = {"id": "centering", "side_outputs": {"cor": "centre_of_rotation"}}
IMAGES = [
    named("httomo.methods", "calculate_stats") | {"id": "statistics", "side_outputs": {"glob_stats": "glob_stats"}},
    named("httomolib.misc.rescale", "rescale_to_int"),
    named("httomolib.misc.images", "save_to_images"),
]
CORRECTED = [step("remove_outlier"), step("dark_flat_field_correction"), step("find_center_vo")]
MIDDLES = {
    "TomoPy's steps, gridrec": [
        named("tomopy.misc.corr", "remove_outlier", dif=0.1),
        named("tomopy.prep.normalize", "normalize"),
        named("tomopy.prep.normalize", "minus_log"),
        named("tomopy.recon.rotation", "find_center_vo") | PUBLISHED,
        named("tomopy.recon.algorithm", "recon", algorithm="gridrec"),
    ],
    "Stripes, FBP3d": [*CORRECTED, step("remove_all_stripe"), step("minus_log"), step("FBP3d_tomobar")],
    "Paganin, LPRec3d": [*CORRECTED, step("paganin_filter"), step("LPRec3d_tomobar")],
}
PIPELINES = {name: [LOADER, *middle, *IMAGES] for name, middle in MIDDLES.items()}


def run(program: Program) -> None:
    scan = simulate(program, "scan.nxs", SINOGRAMS)
    disk = timed(lambda: write_and_sync(program.folder / "plain", SINOGRAMS[1] * SINOGRAMS[2] ** 2 * 5)).wall
    print_table(
        f"From a scan of {' x '.join(map(str, SINOGRAMS))} to an HDF5 volume and 8-bit images. "
        f"Writing and syncing as many bytes takes {disk:.1f} s.",
        ["Pipeline", "2 threads (s)", "Peak (MiB)", "1 thread (s)", "2 ranks (s)"],
        rows(program, scan),
    )
    if shutil.which("httomo"):
        usage = httomo(program, scan)
        print(f"\nHTTomo takes {usage.seconds:.0f} s and {usage.peak_mib} MiB for the first.")


def rows(program: Program, scan: Path) -> Iterator[tuple[object, ...]]:
    options = ("--input", scan, "--threads")
    for name, steps in PIPELINES.items():
        pipeline = program.pipeline(steps)
        two, _ = traced(program, pipeline, *options, 2)
        one, _ = traced(program, pipeline, *options, 1)
        ranks, _ = traced(program, pipeline, *options, 1, launcher=["mpirun", "-n", 2])
        yield name, two.seconds, two.peak_mib, one.seconds, ranks.seconds


def write_and_sync(path: Path, size: int) -> None:
    piece = os.urandom(1 << 24)
    with path.open("wb") as file:
        file.writelines(piece for _ in range(size // len(piece)))
        os.fsync(file.fileno())
    path.unlink()


def httomo(program: Program, scan: Path) -> Usage:
    """HTTomo always sends its log to a host, so it is given a socket of ours that drops it."""
    pipeline = program.pipeline(next(iter(PIPELINES.values())), "httomo")
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=lambda: server.accept()[0].makefile("rb").read(), daemon=True).start()
        log = ["--syslog-host", "127.0.0.1", "--syslog-port", server.getsockname()[1]]
        return use(["httomo", "run", *log, scan, pipeline, program.folder], program.folder)
