"""What it costs that a method is a plugin."""

import csv
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from .program import Program, Step, step
from .table import print_table

SHAPE = {"angles": 900, "rows": 128, "columns": 1024}
BLOCKS = {"projection": 128, "sinogram": 16}
CORRECTION = step("dark_flat_field_correction") | {"module_path": "httomolibgpu.prep.normalize"}
REPEATS = 11
# Many short runs, so that both of a pair meet the machine in the same state.
RUST_PAIRS, RUST_ROWS = 41, 32
RUST_METHODS: dict[str, tuple[str, dict[str, object]]] = {
    "minus_log": ("httomolibgpu.prep.normalize", {}),
    "remove_stripe_based_sorting": ("httomolibgpu.prep.stripe", {}),
    "LPRec3d_tomobar": ("httomolibgpu.recon.algorithm", {"center": 515}),
}


def run(program: Program) -> None:
    program.call("simulate", "scan.nxs", *(f"--{axis}={length}" for axis, length in SHAPE.items()))
    data = "{angles} x {rows} x {columns}".format(**SHAPE)
    print_table(
        f"Time in one method on {RUST_ROWS} rows of {data} float32, on one thread: medians over {RUST_PAIRS} pairs of "
        "runs, and the quartiles of their ratios.",
        ["Method", "Built in (s)", "As a Rust plugin (s)", "Ratio", "Quartiles"],
        rust(program),
    )
    print_table(
        f"A Python function that returns its input: the median time for a block of {data} on one thread, against "
        "one copy of it by NumPy. For float32 that includes the search for NaN which follows every method.",
        ["Type", "Pattern", "Block (ms)", "Copy (ms)", "Copies"],
        python(program),
    )


def rust(program: Program) -> Iterator[tuple[object, ...]]:
    library = twin_library(program)
    for method, (module, parameters) in RUST_METHODS.items():
        sides = [step(method, **parameters) | {"module_path": prefix + module} for prefix in ("", "twin.")]
        runs = [
            [sum(block_seconds(program, [CORRECTION, side], "--plugin", library, rows=RUST_ROWS)) for side in sides]
            for _ in range(RUST_PAIRS)
        ]
        low, ratio, high = statistics.quantiles(loaded / built_in for built_in, loaded in runs)
        yield method, *map(statistics.median, zip(*runs)), f"{ratio:.3f}", f"{low:.2f} to {high:.2f}"


def twin_library(program: Program) -> Path:
    """The built-in methods as a plugin, built as the program was."""
    if program.binary.parent.name == "release":
        subprocess.run(["cargo", "build", "--release", "--locked", "--workspace"], check=True)
    library = program.binary.parent / "deps" / "libhttomo_twin.so"
    if not library.exists():
        sys.exit(f"{library} is missing; `cargo build --workspace` makes it.")
    return library


def python(program: Program) -> Iterator[tuple[object, ...]]:
    (program.folder / "idle.py").write_text("def nothing(data):\n    return data\n")
    options = ["--plugin", "idle.py", "--python", sys.executable, "--max-cpu-slices"]
    for (dtype, before), (pattern, slices) in product([("uint16", []), ("float32", [CORRECTION])], BLOCKS.items()):
        steps = [*before, step("nothing") | {"pattern": pattern, "memory_factor": 0}]
        values = slices * SHAPE["columns"] * SHAPE["rows" if pattern == "projection" else "angles"]
        runs = [
            (statistics.median(block_seconds(program, steps, *options, slices)), copy_seconds(values, dtype))
            for _ in range(REPEATS)
        ]
        block, copy = map(statistics.median, zip(*runs))
        yield dtype, pattern, 1000 * block, 1000 * copy, block / copy


def block_seconds(program: Program, steps: list[Step], *options: object, rows: int = SHAPE["rows"]) -> Sequence[float]:
    """What the monitor records for each block that passes through the last step."""
    *before, last = steps
    loader = step("standard_tomo", input="scan.nxs", preview={"detector_y": {"start": 0, "stop": rows}})
    pipeline = [loader, *before, last | {"save_result": False}]
    monitor = ["--monitor", "bench", "--monitor-output", "times.csv"]
    program.run(pipeline, "--threads", 1, *monitor, *options)
    with (program.folder / "times.csv").open() as file:
        return [float(row["CPU time"]) for row in csv.DictReader(file) if row["Name"] == last["method"]]


def copy_seconds(values: int, dtype: str) -> float:
    """Between arrays that have been touched before, and that take turns so that neither is in a cache."""
    arrays = [np.ones(values, dtype) for _ in range(8)]
    times = []
    for index in range(len(arrays)):
        started = time.perf_counter()
        np.copyto(arrays[(2 * index) % len(arrays)], arrays[(2 * index + 1) % len(arrays)])
        times.append(time.perf_counter() - started)
    return statistics.median(times)
