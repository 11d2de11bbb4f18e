"""The methods that stand for those of httomolibgpu."""

from .._calls import define

define(globals(), "httomolibgpu")
