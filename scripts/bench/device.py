"""Each kernel's time on an OpenCL device, beside the floor that its bytes set."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from .pipelines import CORRECTED, IMAGES, LOADER
from .program import Program, step
from .table import print_table
from .usage import simulate

VIEWS, COLUMNS = 1801, 2560
STEPS = [LOADER, *CORRECTED, step("remove_all_stripe"), step("minus_log"), step("LPRec3d_tomobar"), *IMAGES]


def run(program: Program) -> None:
    listing = program.call("devices")
    if not listing.startswith("0:"):
        print(f"\n{listing}")
        return
    is_gpu = "a GPU device" in listing.splitlines()[0]
    rows = int(os.environ.get("BENCHMARK_ROWS", "128" if is_gpu else "4"))
    rates_text = program.call("devices", "--gpu-id", 0, "--rates")
    memory, upload, download = (float(rate) * 1e9 for rate in re.findall(r"([\d.]+) GB/s", rates_text))
    print(f"\n{rates_text}" + ("" if is_gpu else "\nThis is no GPU, so its times say nothing about one."))

    options = ("--input", simulate(program, "scan.nxs", (VIEWS, rows, COLUMNS)), "--device", "opencl")
    program.run(STEPS, *options)  # The first run compiles the kernels and tests them.
    results = json.loads((program.run(STEPS, *options) / "results.json").read_text())
    print_table(
        f"The stock LPRec pipeline on {VIEWS} x {rows} x {COLUMNS}, for each slice. The centre's row and the halos are "
        "included. A floor is the bytes at the rate above.",
        ["Kernel", "Launches in all", "MB", "Time (ms)", "Floor (ms)"],
        kernel_rows(results["kernels"], rows, memory),
    )
    moved = [
        sum(section[key] for section in results["sections"]) / rows for key in ("uploaded_bytes", "downloaded_bytes")
    ]
    print_table(
        "Transfers for each slice, which overlap with the kernels and with each other.",
        ["Direction", "MB", "Floor (ms)"],
        [
            (name, size / 1e6, size / rate * 1e3)
            for name, size, rate in zip(("Up", "Down"), moved, (upload, download), strict=True)
        ],
    )


def kernel_rows(kernels: list[dict[str, Any]], slices: int, rate: float) -> Iterator[tuple[object, ...]]:
    total = {"name": "All", **{key: sum(kernel[key] for kernel in kernels) for key in ("launches", "bytes", "seconds")}}
    for kernel in [*kernels, total]:
        size = kernel["bytes"] / slices
        yield kernel["name"], kernel["launches"], size / 1e6, kernel["seconds"] / slices * 1e3, size / rate * 1e3
