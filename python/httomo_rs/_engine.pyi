from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeAlias

from ._listener import Listener

# The bytes of an array, the name of its type, its shape, and whether its rows come first in memory.
_Values: TypeAlias = tuple[NDArray[np.uint8], str, tuple[int, ...], bool]

VERSION: str

class Error(Exception): ...

class Frames:
    @property
    def shape(self) -> tuple[int, int, int]: ...
    @property
    def dtype(self) -> str: ...
    def read(self, frames: list[int], rows: list[int], columns: tuple[int, int], listener: Listener) -> _Values: ...

def declarations() -> str: ...
def call(
    steps: str, scan: dict[str, Any], threads: int | None, device: str | None, listener: Listener
) -> tuple[_Values | None, str]: ...
def run(request: dict[str, Any], listener: Listener) -> Path: ...
def open(loader: str, path: Path, listener: Listener) -> dict[str, Any]: ...
