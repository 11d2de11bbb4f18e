"""What it costs to call a method from Python. It times the wheel that `scripts/benchmark` has installed."""

import csv
import importlib
import statistics
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .program import Program, step
from .table import print_table
from .timing import timed

SHAPE = {"angles": 1801, "rows": 16, "columns": 2560}
AXIS = 1283.0
REPEATS = 7
METHODS: dict[str, dict[str, object]] = {
    "reconstruct": {"center": AXIS},
    "remove_all_stripe": {},
    "correct_rings": {"center": AXIS},
    "median_filter": {},
    "minus_log": {},
}


def run(program: Program) -> None:
    ht = importlib.import_module("httomo_rs")
    warnings.simplefilter("ignore", ht.Warning)
    program.call("simulate", "scan.nxs", *(f"--{axis}={length}" for axis, length in SHAPE.items()))
    scan = ht.open(program.folder / "scan.nxs")
    data = ht.methods.flat_field(scan.projections, scan.flats, scan.darks)
    print_table(
        "One call on {angles} x {rows} x {columns} float32 and one thread, against the same method in a pipeline: ".format(
            **SHAPE
        )
        + f"medians of {REPEATS}.",
        ["Method", "In a pipeline (ms)", "A call (ms)", "Ratio"],
        whole_blocks(program, ht, data, scan.angles),
    )

    def reconstruct(row: int, center: float) -> None:
        ht.methods.reconstruct(data[:, row : row + 1], scan.angles, center=center)

    sliders: dict[str, Callable[[int], None]] = {
        "The row, so the tables are kept": lambda index: reconstruct(index, AXIS),
        "The centre, so they are made again": lambda index: reconstruct(0, AXIS + index + 1),
    }
    print_table(
        f"`reconstruct` on one slice of that and all cores: the median of {REPEATS} calls.",
        ["What changes", "A call (ms)"],
        (
            (name, 1000 * statistics.median(timed(partial(move, index)).wall for index in range(REPEATS)))
            for name, move in sliders.items()
        ),
    )


def whole_blocks(program: Program, ht: Any, data: Any, angles: Any) -> Iterator[tuple[object, ...]]:
    for method, parameters in METHODS.items():
        call = partial(getattr(ht.methods, method), data, *[angles] * ("center" in parameters), threads=1, **parameters)
        inside = statistics.median(in_pipeline(program, method, parameters) for _ in range(REPEATS))
        # A virtual machine takes back memory that lies free, so calls between the runs would time its return.
        call()
        called = statistics.median(timed(call).wall for _ in range(REPEATS))
        yield method, 1000 * inside, 1000 * called, called / inside


def in_pipeline(program: Program, method: str, parameters: dict[str, object]) -> float:
    """What the monitor records for the method's blocks."""
    last = step(method, **parameters) | {"save_result": False}
    monitor = ["--monitor", "bench", "--monitor-output", "times.csv"]
    program.run([step("standard_tomo", input="scan.nxs"), step("flat_field"), last], "--threads", 1, *monitor)
    with (program.folder / "times.csv").open() as file:
        return sum(float(row["CPU time"]) for row in csv.DictReader(file) if row["Name"] == method)
