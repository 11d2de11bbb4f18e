"""A pipeline that is a list, whose steps may be functions of this program."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import marshal
import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ._engine import Error
from ._function import Array, Function, Json, MisuseError
from ._scan import LOADER
from ._values import as_json
from ._worker import Worker, serve

Step = Any
MODULE = "python"
LOADERS = (LOADER, "simulate")
# The angles and the rows on which a function without a pattern is tried.
TRIAL_SHAPE = 64, 16


class Steps:
    """The steps as the engine reads them, and the functions that they name."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.functions: list[Function] = []
        self.worker: Worker | None = None
        self.entries = [self.entry(step) for step in steps]
        if not self.entries or self.entries[0].get("method") not in LOADERS:
            self.entries.insert(0, {"method": LOADER})

    def text(self) -> str:
        """Each entry has a line, which is how the engine's warnings count them."""
        return "".join(f"- {as_json(entry)}\n" for entry in self.entries)

    def entry(self, step: Step) -> Json:
        if not (isinstance(step, (str, Mapping)) or callable(step)):
            raise Error(f"a step must be a dictionary, the name of a method or a function, not {step!r:.60}")
        entry = dict(step) if isinstance(step, Mapping) else {"method": step}
        call = entry.get("method")
        if not callable(call):
            return entry
        if isinstance(call, functools.partial) and hasattr(call.func, "__httomo_rs_step__") and not call.args:
            entry["parameters"] = {**call.keywords, **entry.get("parameters", {})}
            call = call.func
        if names := getattr(call, "__httomo_rs_step__", None):
            return {**entry, **names}
        name = re.sub(r"\W", "", getattr(call, "__name__", "")) or "function"
        if isinstance(call, np.ufunc):
            call = without_options(call)
        name += f"_{len(self.functions) + 1}" * any(function.name == name for function in self.functions)
        function = Function(name, MODULE, call)
        if not function.takes_data:
            raise Error(f"the function `{name}` must take the data as its first argument")
        if not (entry.get("pattern") or function.declared or function.supplied or entry.get("slicewise")):
            function.call, entry["pattern"] = pixelwise(call), "all"
        self.functions.append(function)
        return {**entry, "method": name, "module_path": MODULE}

    def serve(self, socket: int, memory: int) -> None:
        """Starts the thread that runs the functions. It ends when the engine closes the socket."""
        worker = self.worker = OwnWorker(memory, self.functions)

        def answer() -> None:
            # An interrupted run does not wait for the last answer.
            with (
                contextlib.suppress(ConnectionError),
                open(socket, "rb") as requests,
                open(os.dup(socket), "wb") as answers,
            ):
                serve(worker, requests, answers)
            os.close(memory)

        threading.Thread(target=answer, name="httomo-rs functions", daemon=True).start()


class OwnWorker(Worker):
    def __init__(self, memory: int, functions: list[Function]) -> None:
        super().__init__(memory)
        self.given = functions

    def find(self, target: dict[str, str], wanted: list[list[str]] | None) -> tuple[Json, list[Function]]:
        calls = (getattr(function.call, "__wrapped__", function.call) for function in self.given)
        code = marshal.dumps([getattr(call, "__code__", None) for call in calls])
        return {"path": "given to run", "version": None, "sha256": hashlib.sha256(code).hexdigest()}, self.given

    def supplies(self, arrays: Json, angles: list[float]) -> dict[str, Array]:
        """A function here may keep what it is given, so it gets copies of the memory that is used again."""
        shared = super().supplies(arrays, angles)
        return {name: array if name == "output" else array.copy() for name, array in shared.items()}


def without_options(ufunc: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """NumPy refuses some of a ufunc's options together, even at their defaults."""
    return lambda data: ufunc(data)


def pixelwise(call: Callable[..., Any]) -> Callable[..., Any]:
    """Refuses a function whose result turns out to depend on how the data is cut."""
    advice = 'Give it as {"method": function, "pattern": "sinogram"}, or with "projection".'
    is_tried = False

    @functools.wraps(call)
    def checked(data: Array, **arguments: Any) -> Any:
        nonlocal is_tried
        if not is_tried:
            # A block may be one slice thick or hold only air, so the trial has values of its own.
            shape, random = (*TRIAL_SHAPE, data.shape[2]), np.random.default_rng(0)
            trial = (random.choice(data.ravel(), shape) + random.integers(0, 2, shape)).astype(data.dtype)
            # The first slices are unlike the rest, which moves any threshold that a function takes from its block.
            trial[0], trial[:, 0] = 20 * trial[1] + 20, 20 * trial[:, 1] + 20
            try:
                with np.errstate(all="ignore"):
                    whole = np.asarray(call(trial.copy(), **arguments))
                    parts = [
                        np.concatenate([call(part.copy(), **arguments) for part in np.split(trial, [1], axis)], axis)
                        for axis in (0, 1)
                    ]
            except ValueError as error:
                raise MisuseError(f"it has no `pattern`, and fails on a part of the data: {error}. {advice}") from error
            if not all(
                part.shape == whole.shape and np.allclose(part, whole, atol=0, equal_nan=True) for part in parts
            ):
                raise MisuseError(f"it has no `pattern`, and its result depends on how the data is cut. {advice}")
            is_tried = True
        return call(data, **arguments)

    return checked
