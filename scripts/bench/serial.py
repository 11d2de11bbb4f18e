"""A bound on the part of a run that more cores do not shorten.

It runs the YAML files in $BENCHMARK_PIPELINES, or else our own pipelines, on scans of $BENCHMARK_ROWS rows.
A file with 360 in its name gets a half-acquisition scan.
"""

import os
from pathlib import Path

from .pipelines import PIPELINES
from .program import Program
from .table import print_table
from .usage import SINOGRAMS, Span, simulate, traced

FULL_HEIGHT = 2160
SHAPE = (SINOGRAMS[0], int(os.environ.get("BENCHMARK_ROWS", SINOGRAMS[1])), SINOGRAMS[2])
HALF_ACQUISITION = ("--angular-range", 360, "--axis-offset", 900)


def run(program: Program) -> None:
    print_table(
        f"On one thread, from a scan of {' x '.join(map(str, SHAPE))}.",
        ["Pipeline", "Time (s)", "Outside blocks (s)", "Share", f"Share at {FULL_HEIGHT} rows, extrapolated"],
        (row(program, pipeline) for pipeline in pipeline_files(program)),
    )


def pipeline_files(program: Program) -> list[Path]:
    if folder := os.environ.get("BENCHMARK_PIPELINES"):
        return sorted(Path(folder).resolve().glob("*.yaml"))
    return [program.pipeline(steps, name) for name, steps in PIPELINES.items()]


def row(program: Program, pipeline: Path) -> tuple[object, ...]:
    name, options = ("360.nxs", HALF_ACQUISITION) if "360" in pipeline.name else ("180.nxs", ())
    if not (program.folder / name).exists():
        simulate(program, name, SHAPE, *options)
    usage, spans = traced(program, pipeline, "--input", name, "--threads", 1)
    inside = covered(spans)
    outside = usage.seconds - inside
    at_full_height = outside / (outside + inside * FULL_HEIGHT / SHAPE[1])
    return pipeline.stem, usage.seconds, outside, f"{outside / usage.seconds:.2%}", f"{at_full_height:.2%}"


def covered(spans: list[Span]) -> float:
    """The time during which some block was on its way, which all threads and ranks share."""
    total = end = 0.0
    for span in sorted((span for span in spans if span.slices), key=lambda span: span.start):
        total += max(0.0, span.start + span.seconds - max(end, span.start))
        end = max(end, span.start + span.seconds)
    return total
