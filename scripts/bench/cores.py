"""What a second core adds, beside the most that it can add on this machine."""

import shutil
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from .program import Program, step
from .table import print_table
from .timing import timed
from .usage import CENTRE, SINOGRAMS, simulate

ROUNDS = 9
ROWS = SINOGRAMS[1]
STEPS = [
    step("dark_flat_field_correction"),
    step("remove_stripe_based_sorting"),
    step("FBP3d_tomobar", center=CENTRE) | {"save_result": False},
    step("calculate_stats"),
]


def run(program: Program) -> None:
    simulate(program, "scan.nxs", SINOGRAMS)
    ways: dict[str, Callable[[], object]] = {
        "1 thread": lambda: reconstruct(program, range(ROWS)),
        "2 threads": lambda: reconstruct(program, range(ROWS), threads=2),
        "2 ranks": lambda: reconstruct(program, range(ROWS), ranks=2),
        "2 separate runs, on half of the rows each": lambda: reconstruct_halves(program),
    }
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


def reconstruct_halves(program: Program) -> None:
    """They share nothing but the machine, so no way of splitting rows evenly can beat them."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda rows: reconstruct(program, rows), [range(ROWS // 2), range(ROWS // 2, ROWS)]))
