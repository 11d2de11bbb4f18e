"""Each method on one core, beside the peers that are installed."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from .peers import DISTORTION
from .program import Program, Step, step
from .table import print_table
from .usage import CENTRE, ONE_CORE, simulate, traced, use

ROWS, PROJECTIONS = 32, 16


@dataclass(frozen=True)
class Row:
    label: str
    ours: Step
    peers: list[str]
    units: int = ROWS
    """How many of what the peer does once the step does."""
    rows: int = ROWS


def recon(method: str, **parameters: object) -> Step:
    return step(method, center=CENTRE, **parameters) | {"save_result": False}


FOURIER = ["tomopy gridrec", "algotom dfi"]
ON_SINOGRAMS = [
    Row("`recon`, gridrec", recon("recon", algorithm="gridrec"), FOURIER),
    Row("`LPRec3d_tomobar`", recon("LPRec3d_tomobar"), FOURIER),
    Row("`FBP3d_tomobar`", recon("FBP3d_tomobar"), FOURIER),
    Row("`remove_all_stripe`", step("remove_all_stripe"), ["tomopy all", "algotom all"]),
    Row(
        "`remove_stripe_based_sorting`, 21",
        step("remove_stripe_based_sorting", size=21),
        ["tomopy sorting", "algotom sorting"],
    ),
    Row("`remove_stripe_fw`", step("remove_stripe_fw", level=7), ["tomopy wavelet", "algotom wavelet"]),
    Row("`remove_outlier`, 3 x 3 x 3", step("remove_outlier", dif=1000), ["tomopy outlier", "scipy median"]),
    Row("`find_center_vo`", step("find_center_vo"), ["algotom centre"], units=1),
    Row("`sino_360_to_180`", step("sino_360_to_180", overlap=200, side="right"), ["algotom stitch"]),
    Row("`total_variation_PD`, an iteration", step("total_variation_PD", iterations=40), ["skimage tv"], 40 * 16, 16),
    Row("`SIRT3d_tomobar`, set-up and an iteration", recon("SIRT3d_tomobar", iterations=1), ["astra sirt"], 16, 16),
]
ON_PROJECTIONS = [
    Row("`paganin_filter`", step("paganin_filter"), ["nabu paganin", "httomolib paganin"], PROJECTIONS, 2160),
    Row(
        "`distortion_correction_proj_discorpy`, linear",
        step("distortion_correction_proj_discorpy", xcenter=1280, ycenter=1080, list_fact=DISTORTION, order=1),
        ["algotom distortion"],
        PROJECTIONS,
        2160,
    ),
]
HEADER = ["Work", "Ours (ms)", "Peer", "Peer (ms)", "Times as fast", "Our run's peak (MiB)", "Peer's peak (MiB)"]


def run(program: Program) -> None:
    scan = simulate(program, "sinograms.nxs", (1801, ROWS, 2560))
    print_table("For one 1801 x 2560 sinogram, on one core.", HEADER, compare(program, scan, ON_SINOGRAMS))
    scan = simulate(program, "projections.nxs", (PROJECTIONS, 2160, 2560), "--darks", 2, "--flats", 2)
    print_table("For one 2160 x 2560 projection, on one core.", HEADER, compare(program, scan, ON_PROJECTIONS))


def compare(program: Program, scan: Path, rows: list[Row]) -> Iterator[tuple[object, ...]]:
    for row in rows:
        loader = step("standard_tomo", input=str(scan), preview={"detector_y": {"start": 0, "stop": row.rows}})
        method, correction = row.ours["method"], step("dark_flat_field_correction")
        steps = [row.ours, correction] if method == "remove_outlier" else [correction, row.ours]
        pipeline = program.pipeline([loader, *steps, step("calculate_stats")])
        usage, spans = traced(program, pipeline, launcher=ONE_CORE)
        ours = sum(span.seconds for span in spans if span.name in (method, f"prepare {method}")) / row.units
        installed = [name for name in row.peers if find_spec(name.split()[0])]
        theirs, peak, name = min((*peer(name, scan), name.split()[0]) for name in installed)
        yield row.label, 1e3 * ours, name, 1e3 * theirs, theirs / ours, usage.peak_mib, peak


@cache
def peer(name: str, scan: Path) -> tuple[float, int]:
    packages = f"PYTHONPATH={Path(__file__).resolve().parent.parent}"
    usage = use([*ONE_CORE, "env", packages, sys.executable, "-B", "-m", "bench.peers", name, scan], scan.parent)
    return float(usage.text.split()[-1]), usage.peak_mib
