"""Runs the sections that are named, or all of them."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from .program import Program

SECTIONS = [
    "machine",
    "methods",
    "iterative",
    "geometries",
    "accuracy",
    "rings",
    "pipelines",
    "cores",
    "serial",
    "storage",
    "arrivals",
    "plugins",
    "calls",
    "device",
]


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in SECTIONS]:
        sys.exit(f"There is no section {unknown[0]}. Choose from: {', '.join(SECTIONS)}.")
    binary = Path(os.environ["HTTOMO_RS"]).resolve()
    parent = Path(os.environ["BENCHMARK_DIR"]).resolve()
    parent.mkdir(parents=True, exist_ok=True)
    for name in names or SECTIONS:
        print(f"\n## {name.capitalize()}", flush=True)
        with tempfile.TemporaryDirectory(prefix="benchmark-", dir=parent) as folder:
            importlib.import_module(f".{name}", __package__).run(Program(binary, Path(folder)))


main(sys.argv[1:])
