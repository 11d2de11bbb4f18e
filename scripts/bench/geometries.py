"""What the other geometries and `align` cost, against a parallel beam."""

import csv
import math

from .program import Program, Step, step
from .table import print_table

VIEWS, ROWS, COLUMNS = 720, 256, 1024
CENTRE = (COLUMNS - 1) / 2 + 3.5
LAMINOGRAPHY_DEGREES = 20
TURNS, TRAVEL = 2, 256


def seconds(program: Program, scan: str, last: Step) -> float:
    """What the monitor records for all parts of the last step, on one thread."""
    steps = [step("standard_tomo", input=scan), step("flat_field"), step("minus_log"), last | {"save_result": False}]
    program.run(steps, "--threads", 1, "--monitor", "bench", "--monitor-output", "times.csv")
    with (program.folder / "times.csv").open() as file:
        return sum(float(row["CPU time"]) for row in csv.DictReader(file) if row["Name"] == last["method"])


def run(program: Program) -> None:
    def simulate(name: str, turns: int, *flags: str) -> None:
        shape = f"--angles={turns * VIEWS}", f"--rows={ROWS}", f"--columns={COLUMNS}"
        program.call("simulate", name, *shape, f"--angular-range={360 * turns - 360 / VIEWS}", *flags)

    def reconstruct(scan: str, **parameters: object) -> float:
        return seconds(program, scan, step("reconstruct", center=CENTRE, **parameters))

    # No reconstruction's time depends on the values, so one scan serves for three geometries.
    simulate("turn.nxs", 1, "--jitter=2")
    simulate("helix.nxs", TURNS, f"--travel={TRAVEL}")
    parallel = reconstruct("turn.nxs")
    cone = reconstruct("turn.nxs", beam="cone", pixel_size=10, source_distance=3 * COLUMNS * 1e-5)
    times = {
        "Parallel beam": parallel,
        f"Laminography at {LAMINOGRAPHY_DEGREES}°": reconstruct("turn.nxs", laminography_angle=LAMINOGRAPHY_DEGREES),
        f"Cone beam, {math.pi / 4 * COLUMNS**2 * ROWS * VIEWS / cone / 1e9:.1f} G updates a second": cone,
        "Helix, for as many slices": reconstruct("helix.nxs", helical=True) * ROWS / (ROWS + TRAVEL),
        "`align`": seconds(program, "turn.nxs", step("align", center=CENTRE)),
    }
    print_table(
        f"Time in the step on one thread, for {VIEWS} views a turn of {ROWS} x {COLUMNS}. "
        "The cone's updates are those of the voxels within the mask.",
        ["Work", "Time (s)", "Over the parallel beam"],
        ((name, time, time / parallel) for name, time in times.items()),
    )
