"""What a whole process used, and where a run's time went."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .program import Program

ONE_CORE = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
SINOGRAMS = (1801, 128, 2560)
CENTRE = 1283


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_mib: int
    """Of its largest process."""
    text: str


@dataclass(frozen=True)
class Span:
    name: str
    start: float
    seconds: float
    slices: int


def use(command: Sequence[object], folder: Path) -> Usage:
    """Runs a command to its end. A failure ends the benchmark."""
    words = ["/usr/bin/time", "-f", "%M", "-o", str(folder / "peak"), *map(str, command)]
    started = time.perf_counter()
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - started
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return Usage(seconds, int((folder / "peak").read_text()) >> 10, done.stdout)


def simulate(program: Program, name: str, shape: tuple[int, int, int], *options: object) -> Path:
    angles, rows, columns = shape
    program.call("simulate", name, "--angles", angles, "--rows", rows, "--columns", columns, *options)
    os.sync()
    return program.folder / name


def traced(
    program: Program, pipeline: Path, *options: object, launcher: Sequence[object] = ()
) -> tuple[Usage, list[Span]]:
    """A run into the folder `run`, with rank 0's timeline."""
    command = [*launcher, program.binary, "run", pipeline, "--output-folder-name", "run", "--trace", "trace.json"]
    shutil.rmtree(program.folder / "run", ignore_errors=True)
    usage = use([*command, *options], program.folder)
    events = json.loads((program.folder / "trace.json").read_text())["traceEvents"]
    own = (event for event in events if event["ph"] == "X" and event["pid"] == 0)
    return usage, [Span(it["name"], it["ts"] / 1e6, it["dur"] / 1e6, it["args"]["slices"]) for it in own]
