"""A Python function as a method: what its signature says, and how it is called."""

from __future__ import annotations

import inspect
import json
import types
import typing
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Json = dict[str, Any]

SUPPLIED = {"flats": "flats", "darks": "darks", "angles": "angles"}
# TomoPy's words. An optional parameter of such a name may mean something else.
SUPPLIED_IF_REQUIRED = {"flat": "flats", "dark": "darks", "theta": "angles"}
JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
UNIONS = (typing.Union, getattr(types, "UnionType", typing.Union))
WHOLE_NUMBERS = {"halo": "a whole number", "shape": "three whole numbers", "slices": "a list of indices"}
NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class MisuseError(Exception):
    """A plugin breaks a rule. The text is the whole message."""


class Function:
    def __init__(self, name: str, module: str, call: Callable[..., Any]) -> None:
        self.name, self.module, self.call = name, module, call
        self.declared: Json = getattr(call, "__httomo_rs__", {})
        try:
            signature = list(inspect.signature(call).parameters.values())
        except (TypeError, ValueError):  # A compiled function may have none.
            signature = list(inspect.signature(lambda data, **options: None).parameters.values())
        self.takes_data = bool(signature) and signature[0].kind not in (
            inspect.Parameter.KEYWORD_ONLY,
            inspect.Parameter.VAR_KEYWORD,
        )
        self.takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in signature)
        named = [parameter for parameter in signature[1:] if parameter.kind in NAMED]
        self.supplied = {parameter.name: what for parameter in named if (what := supplied(parameter))}
        self.parameters = {parameter.name: parameter for parameter in named if parameter.name not in self.supplied}

    def declaration(self) -> Json:
        try:
            hints = typing.get_type_hints(self.call)
        except (NameError, TypeError, AttributeError, SyntaxError):  # Annotations may be only for a type checker.
            hints = {}
        schema = {
            "description": inspect.getdoc(self.call) or "",
            "type": "object",
            "properties": {name: schema_of(own, hints.get(name)) for name, own in self.parameters.items()},
            "required": [name for name, own in self.parameters.items() if own.default is own.empty],
            "additionalProperties": self.takes_any,
        }
        return {
            "name": self.name,
            "module": self.module,
            "schema": schema,
            "keys": {key: self.declared.get(key) for key in ("pattern", "slicewise")},
            "reconstruction": bool(self.declared.get("reconstruction")),
            "side_outputs": list(self.declared.get("side_outputs") or {}),
            "supplied": list(self.supplied.values()),
        }

    def arguments(self, given: Json) -> Json:
        """The step's parameters. One that is at its default gets the very object that the function has."""
        arguments = dict(given)
        for name, parameter in self.parameters.items():
            default, value = parameter.default, given.get(name)
            if default is not parameter.empty and json.dumps(value) == json.dumps(as_json(default)):
                arguments[name] = default
            elif isinstance(default, tuple) and isinstance(value, list):
                arguments[name] = tuple(value)
        return arguments

    def describe(self, parameters: Json, input_shape: list[int], angles: list[float]) -> Json:
        known = {**self.arguments(parameters), "input_shape": tuple(input_shape), "angles": np.array(angles)}

        def evaluate(value: Any) -> Any:
            if not callable(value) or isinstance(value, type):
                return value
            names = inspect.signature(value).parameters
            return value(**{name: known[name] for name in names if name in known})

        found = {key: evaluate(value) for key, value in self.declared.items()}
        for key, form in WHOLE_NUMBERS.items():
            numbers = np.asarray(found.get(key))
            is_whole = numbers.dtype.kind in "iu" and bool((numbers >= 0).all())
            if found.get(key) is not None and not (is_whole and numbers.ndim == (key != "halo")):
                raise MisuseError(f"its `{key}` must be {form}, not {found[key]!r:.60}")
        dtype, stand_ins = found.get("dtype"), found.get("side_outputs") or {}
        return {
            "keys": {
                "halo": found.get("halo"),
                "memory_factor": found.get("memory_factor"),
                "dtype": None if dtype is None else np.dtype(dtype).name,
            },
            "shape": found.get("shape"),
            "angles": found.get("angles"),
            "slices": found.get("slices"),
            "stand_ins": {name: evaluate(value) for name, value in stand_ins.items()},
        }

    def __call__(self, data: Array, arguments: Json, supplies: dict[str, Array]) -> Any:
        return self.call(data, **arguments, **{name: supplies[what] for name, what in self.supplied.items()})


def supplied(parameter: inspect.Parameter) -> str | None:
    is_required = parameter.default is parameter.empty
    return SUPPLIED.get(parameter.name) or (SUPPLIED_IF_REQUIRED.get(parameter.name) if is_required else None)


def as_json(value: Any) -> Any:
    """None for what a pipeline cannot hold."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        return None


def schema_of(parameter: inspect.Parameter, hint: Any) -> Json:
    has_default = parameter.default is not parameter.empty
    schema: Json = {"default": as_json(parameter.default)} if has_default else {}
    nulls = [None] if has_default and schema["default"] is None else []
    forms = typing.get_args(hint) if typing.get_origin(hint) in UNIONS else (hint,)
    if typing.get_origin(hint) is typing.Literal and as_json(typing.get_args(hint)):
        schema["enum"] = [*typing.get_args(hint), *nulls]
    elif all(isinstance(form, type) and form in JSON_TYPES for form in forms):
        schema["type"] = list(dict.fromkeys(JSON_TYPES[form] for form in [*forms, *map(type, nulls)]))
    return schema
