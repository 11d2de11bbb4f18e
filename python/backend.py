"""Builds the wheel with maturin, after making what maturin does not: the command, and the methods' type stubs."""

from __future__ import annotations

import json
import os
import runpy
import shutil
import subprocess
from pathlib import Path
from typing import Any

import maturin
from maturin import build_sdist, get_requires_for_build_sdist, get_requires_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "get_requires_for_build_wheel"]

FOLDER = Path(__file__).parent
# Maturin takes the folder that is named for the module into the wheel, and pip puts these files on the PATH.
SCRIPTS = FOLDER.parent / "httomo_rs._engine.data" / "scripts"


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    # A folder of its own keeps the laptop build from replacing the MPI one.
    target = Path(os.environ.setdefault("CARGO_TARGET_DIR", str(FOLDER.parent / "target" / "laptop")))
    # With both packages named, the extension can use the libraries that are built here.
    packages = ["--package", "httomo-rs", "--package", "httomo-python", "--bin", "httomo-rs"]
    features = ["--no-default-features", "--features", "static"]
    subprocess.run(["cargo", "build", "--release", "--locked", *packages, *features], check=True)
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    command = shutil.copy(target / "release" / "httomo-rs", SCRIPTS)
    subprocess.run(["strip", command], check=True)
    listing = subprocess.check_output([command, "methods", "--json"], env={**os.environ, "HTTOMO_RS_PLUGINS": ""})
    signatures = runpy.run_path(str(FOLDER / "httomo_rs" / "_signatures.py"))
    stubs = {
        FOLDER / "httomo_rs" / "methods" / f"{name or '__init__'}.pyi": name for name in (None, *signatures["PACKAGES"])
    }
    try:
        for path, package in stubs.items():
            path.write_text(signatures["stub"](json.loads(listing), package), encoding="utf-8")
        name: str = maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
        return name
    finally:
        shutil.rmtree(SCRIPTS.parent)
        for path in stubs:
            path.unlink(missing_ok=True)
