"""A function for each of the engine's methods."""

from __future__ import annotations

import functools
import inspect
import json
from collections.abc import Callable
from typing import Any

from . import _engine
from ._listener import Listener
from ._run import run
from ._scan import LOADER, Scan, lent
from ._signatures import REQUIRED, Json, Parameter, docstring, methods_of, parameters_of, result_of
from ._values import as_array, as_json, checked_resources


@functools.cache
def declarations() -> list[Json]:
    found: list[Json] = json.loads(_engine.declarations())
    return found


def define(namespace: dict[str, Any], package: str | None) -> None:
    """Gives a module the methods of a package, or all of them."""
    methods = methods_of(declarations(), package)
    namespace.update({name: function(*found, namespace["__name__"]) for name, found in methods.items()})
    namespace["__all__"] = list(methods)


def function(declaration: Json, module_path: str, module: str) -> Callable[..., Any]:
    name, parameters = declaration["name"], parameters_of(declaration)
    names = {"method": name, "module_path": module_path}
    arrays = [own.name for own in parameters if own.is_positional]

    def call(*arguments: Any, threads: int | None = None, device: str | None = None, **given: Any) -> Any:
        if len(arguments) > len(arrays) or any(own in given for own in arrays[: len(arguments)]):
            raise _engine.Error(f"{name}: it takes {', '.join(arrays)} once each, and all else by name")
        given.update(zip(arrays, arguments))
        if given.get("angles", ()) is None:
            del given["angles"]
        missing = [own for own in parameters if own.default is REQUIRED and own.name not in given]
        # The engine has better advice for a name that is misspelt.
        if missing and (missing[0].is_positional or given.keys() <= {own.name for own in parameters}):
            raise _engine.Error(f"{name}: `{missing[0].name}` has to be given\n{missing[0].meaning}")
        supplies = {own: given.pop(own) for own in arrays if own in given}
        data = supplies.pop("data")
        if declaration["minds_quantity"]:
            supplies["quantity"] = given.pop("quantity", None)
        if declaration["kind"] == "writer":
            output = given.pop("output", ".")
            done = run([{**names, "parameters": given}], Scan(data), output, threads=threads, device=device)
            return done.folder / done.results["outputs"][-1]
        steps = as_json([{"method": LOADER}, {**names, "parameters": given}])
        values, found = _engine.call(steps, lent(data, **supplies), *checked_resources(threads, device), Listener())
        return json.loads(found) if values is None else as_array(values)

    signature = inspect.Signature([described(own) for own in parameters], return_annotation=result_of(declaration)[0])
    call.__name__, call.__qualname__, call.__module__, call.__doc__ = name, name, module, docstring(declaration)
    vars(call).update(__signature__=signature, __httomo_rs_step__=names)
    return call


def described(own: Parameter) -> inspect.Parameter:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if own.is_positional else inspect.Parameter.KEYWORD_ONLY
    default = inspect.Parameter.empty if own.default is REQUIRED else own.default
    return inspect.Parameter(own.name, kind, default=default, annotation=own.annotation)
