"""Reconstructions of a noiseless phantom, against its true attenuation."""

import importlib
from collections.abc import Iterator
from importlib.util import find_spec

import h5py
import numpy as np

from .peers import Array, astra, transmission
from .program import Program, step
from .table import print_table
from .usage import simulate

ANGLES, COLUMNS = 805, 512
MIDDLE = (COLUMNS - 1) / 2


def run(program: Program) -> None:
    print_table(
        f"A noiseless phantom of {ANGLES} x {COLUMNS}; both figures are in units of its flesh's true attenuation.",
        ["Reconstruction", "Flesh reads", "RMS in air"],
        ((name, *score(image)) for name, image in images(program)),
    )


def score(image: Array) -> tuple[str, str]:
    radius = np.hypot(*(np.indices(image.shape) - MIDDLE)) / COLUMNS
    flesh, air = image[radius < 0.045] * COLUMNS, image[(radius > 0.43) & (radius < 0.465)] * COLUMNS
    return f"{flesh.mean():.3f}", f"{np.sqrt(np.mean(air**2)):.3f}"


def images(program: Program) -> Iterator[tuple[str, Array]]:
    clean = ["--noise", 0, "--stripes", 0, "--zingers", 0, "--axis-offset", 0]
    scan = simulate(program, "phantom.nxs", (ANGLES, 1, COLUMNS), *clean)
    before = [step("standard_tomo", input=str(scan)), step("dark_flat_field_correction"), step("minus_log")]
    for method in ("reconstruct", "recon", "LPRec3d_tomobar", "FBP3d_tomobar"):
        last = step(method, center=MIDDLE, **({"algorithm": "gridrec"} if method == "recon" else {}))
        with h5py.File(next(program.run([*before, last], name=method).glob("*.h5"))) as file:
            yield f"`{method}`", file["data"][:, 0]
    sinogram = -np.log(transmission(str(scan), slice(None), slice(None))[:, 0])
    yield "ASTRA, FBP", astra(sinogram, "FBP")
    algotom = importlib.import_module("algotom.rec.reconstruction")
    yield "algotom, DFI", algotom.dfi_reconstruction(sinogram, MIDDLE, apply_log=False)
    if find_spec("tomopy"):
        angles = np.linspace(0, np.pi, ANGLES)
        yield (
            "TomoPy, gridrec",
            importlib.import_module("tomopy").recon(sinogram[:, None], angles, MIDDLE, algorithm="gridrec")[0],
        )
