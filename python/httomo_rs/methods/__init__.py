"""Every method as a function on NumPy arrays. A name means here what it does in a pipeline without a `module_path`.

`httomolibgpu`, `httomolib` and `tomopy` have the methods of those packages, under their own names.
"""

from .._calls import define
from . import httomolib, httomolibgpu, tomopy  # noqa: F401

define(globals(), None)
