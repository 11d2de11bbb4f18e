"""Answers the program's requests, each a line of JSON. Arrays lie in memory that the two share."""

from __future__ import annotations

import json
import mmap
import os
import traceback
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from ._function import Array, Function, Json, MisuseError
from ._loading import load

SINOGRAM = 1


class Worker:
    def __init__(self, memory: int) -> None:
        self.functions: dict[tuple[str, str], Function] = {}
        self.memory_file = memory
        self.memory = mmap.mmap(-1, 1)
        self.failure: BaseException | None = None

    def find(self, target: dict[str, str], wanted: list[list[str]] | None) -> tuple[Json, list[Function]]:
        """The record and the functions of a plugin."""
        return load(target, wanted)

    def load(self, target: dict[str, str], wanted: list[list[str]] | None) -> Json:
        plugin, functions = self.find(target, wanted)
        for function in functions:
            self.functions.setdefault((function.module, function.name), function)
        return {"plugin": plugin, "functions": [function.declaration() for function in functions]}

    def describe(self, module: str, name: str, **step: Any) -> Json:
        return self.functions[module, name].describe(**step)

    def measure(self, module: str, name: str, parameters: Json, arrays: Json, angles: list[float]) -> Json:
        function, supplies = self.functions[module, name], self.supplies(arrays, angles)
        found = function(supplies["input"], function.arguments(parameters), supplies)
        names = list(function.declared["side_outputs"])
        if not isinstance(found, Mapping) or set(found) != set(names):
            raise MisuseError(f"it must return a dictionary with the keys {names}, not {found!r:.60}")
        return dict(found)

    def map(
        self, module: str, name: str, parameters: Json, arrays: Json, angles: list[float], slice_axis: int | None
    ) -> None:
        """The output takes the place of the input, so a result that is already there is not copied."""
        function, supplies = self.functions[module, name], self.supplies(arrays, angles)
        arguments, data, output = function.arguments(parameters), supplies["input"], supplies["output"]
        if slice_axis is None:
            store(function(data, arguments, supplies), output)
            return
        # In this order no result overwrites a slice that is still to be read.
        for index in range(len(data))[:: -1 if output.nbytes > data.nbytes else 1]:
            store(function(data[index], arguments, for_slice(supplies, slice_axis, index)), output[index])

    def supplies(self, arrays: Json, angles: list[float]) -> dict[str, Array]:
        size = os.fstat(self.memory_file).st_size
        if len(self.memory) != size:
            self.memory = mmap.mmap(self.memory_file, size)
        views: dict[str, Array] = {name: np.ndarray(buffer=self.memory, **where) for name, where in arrays.items()}
        return {**views, "angles": np.array(angles)}


def for_slice(supplies: dict[str, Array], axis: int, index: int) -> dict[str, Array]:
    """The dark and the flat broadcast against the slice."""
    fields = [name for name in ("darks", "flats") if name in supplies]
    if axis == SINOGRAM:
        return {"angles": supplies["angles"], **{name: supplies[name][:, index] for name in fields}}
    return {"angles": supplies["angles"][index : index + 1], **{name: supplies[name][0] for name in fields}}


def store(result: Any, output: Array) -> None:
    if not isinstance(result, np.ndarray):
        raise MisuseError(f"it must return an array, not {type(result).__name__}")
    if result.shape != output.shape:
        raise MisuseError(
            f"it returned the shape {result.shape} where {output.shape} was expected; "
            "a function that changes the shape declares that with `@httomo_rs.method(shape=...)`"
        )
    if result.dtype.kind not in "buif":
        raise MisuseError(f"it must return real numbers, not {result.dtype}")
    if output.dtype.kind == "u" and not np.can_cast(result.dtype, output.dtype):
        fits = result.dtype.kind != "f" and result.min() >= 0 and result.max() <= np.iinfo(output.dtype).max
        if not fits:
            raise MisuseError(
                f"it returned {result.dtype} values, which {output.dtype} cannot hold; "
                "add `dtype: float32` to the step, which also makes its input float32"
            )
    np.copyto(output, result, casting="unsafe")


def explain(error: BaseException) -> Json:
    """One line for the user, and the whole traceback for the debug log."""
    message = str(error) if isinstance(error, MisuseError) else f"{type(error).__name__}: {error}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    frames = [frame for frame in frames if f"{os.sep}importlib{os.sep}" not in frame.filename]
    if frames and not isinstance(error, MisuseError):
        places = [f"line {frame.lineno} of {os.path.basename(frame.filename)}" for frame in (frames[-1], frames[0])]
        message += ", at " + " by way of ".join(dict.fromkeys(places))
    return {"message": message, "trace": traceback.format_exc()}


def plain(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise MisuseError(f"it gave a {type(value).__name__}, where only numbers, text and lists can stand")


def line_of(answer: Json) -> bytes:
    try:
        text = json.dumps(answer, allow_nan=False, ensure_ascii=False, default=plain)
    except ValueError as error:
        raise MisuseError("it gave NaN or infinity, where only finite numbers can stand") from error
    return text.encode(errors="replace") + b"\n"


def serve(worker: Worker, requests: BinaryIO, answers: BinaryIO) -> None:
    for request in requests:
        action, arguments = json.loads(request)
        try:
            line = line_of({"Ok": getattr(worker, action)(**arguments)})
        except BaseException as error:  # noqa: BLE001 (`sys.exit` is a failure of the method too)
            worker.failure = error
            line = line_of({"Err": explain(error)})
        answers.write(line)
        answers.flush()
