"""Tomography on CPUs and GPUs: methods on NumPy arrays, and whole pipelines.

`open` gives a scan, `methods` has a function for each method, and `run` runs a pipeline. Arrays are
`[angle, row, column]`, and volumes are `[y, row, x]`. `method` is the decorator of plugins.
"""

from . import methods
from ._decorator import method
from ._engine import VERSION, Error
from ._listener import Warning
from ._run import Run, run
from ._scan import Frames, Scan, open

__version__ = VERSION
__all__ = ["Error", "Frames", "Run", "Scan", "Warning", "method", "methods", "open", "run"]
