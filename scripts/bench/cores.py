"""What more cores add, beside the most that they can add on this machine."""

import os
import shutil
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .program import Program, step
from .table import print_table
from .timing import timed
from .usage import CENTRE, SINOGRAMS, simulate

ROUNDS = 5
ROWS = SINOGRAMS[1]
STEPS = [
    step("dark_flat_field_correction"),
    step("remove_stripe_based_sorting"),
    step("FBP3d_tomobar", center=CENTRE) | {"save_result": False},
    step("calculate_stats"),
]


def run(program: Program) -> None:
    simulate(program, "scan.nxs", SINOGRAMS)
    cores = len(os.sched_getaffinity(0))
    counts = sorted({min(2**power, cores) for power in range(cores.bit_length() + 1)})
    ways: dict[str, Callable[[], object]] = {
        f"{count} thread{'s' * (count > 1)}": partial(reconstruct, program, range(ROWS), threads=count)
        for count in counts
    }
    if cores > 1:
        half = cores // 2
        ways[f"2 ranks of {half}"] = partial(reconstruct, program, range(ROWS), threads=half, ranks=2)
        ways[f"2 separate runs of {half}, on half of the rows each"] = partial(reconstruct_halves, program, half)
    # The ways take turns, so that a slow minute falls on all of them.
    rounds = [[timed(way).wall for way in ways.values()] for _ in range(ROUNDS)]
    columns = list(zip(*rounds))
    rows = []
    for name, seconds in zip(ways, columns):
        low, ratio, high = statistics.quantiles(alone / shared for alone, shared in zip(columns[0], seconds))
        rows.append((name, statistics.median(seconds), f"{ratio:.2f}", f"{low:.2f} to {high:.2f}"))
    print_table(
        f"The sorting filter and FBP3d on {' x '.join(map(str, SINOGRAMS))}, with nothing saved: "
        f"medians over {ROUNDS} rounds, and the quartiles of their ratios.",
        ["Run as", "Time (s)", "Times as fast", "Quartiles"],
        rows,
    )


def reconstruct(program: Program, rows: range, threads: int = 1, ranks: int = 1) -> None:
    loader = step("standard_tomo", input="scan.nxs", preview={"detector_y": {"start": rows.start, "stop": rows.stop}})
    shutil.rmtree(program.run([loader, *STEPS], "--threads", threads, name=f"from-{rows.start}", ranks=ranks))


def reconstruct_halves(program: Program, threads: int) -> None:
    """They share nothing but the machine, so no way of splitting rows evenly can beat them."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda rows: reconstruct(program, rows, threads), [range(ROWS // 2), range(ROWS // 2, ROWS)]))
