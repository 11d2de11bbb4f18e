"""The methods that stand for those of TomoPy."""

from .._calls import define

define(globals(), "tomopy")
