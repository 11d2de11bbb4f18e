"""The methods that stand for those of httomolib."""

from .._calls import define

define(globals(), "httomolib")
