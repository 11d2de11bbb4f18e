"""The signature, the docstring and the type stub of a method, all from its declaration.

The wheel's build uses this module too, so it imports neither NumPy nor the engine.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple

Json = dict[str, Any]

# Each has a module in `methods`, beside the one in which a name means what it does in a pipeline.
PACKAGES = ("httomolibgpu", "httomolib", "tomopy")
REQUIRED = object()
JSON_TYPES = {"boolean": "bool", "integer": "int", "number": "float", "string": "str", "null": "None"}
STUB_START = """\
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike, NDArray
"""


class Parameter(NamedTuple):
    name: str
    annotation: str
    default: Any
    meaning: str
    is_positional: bool = False


RESOURCES = [
    Parameter("threads", "int | None", None, "How many threads to use. By default all cores are."),
    Parameter("device", "str | None", None, "`cpu`, `gpu`, `auto` or `opencl`, as for `--device`."),
]
QUANTITY = Parameter(
    "quantity",
    "Literal['counts', 'transmission', 'attenuation'] | None",
    None,
    "What `data` holds. None judges it by the values, which can fail if they show no air.",
)
OUTPUT = Parameter("output", "str | os.PathLike[str]", ".", "Where to make the run folder that it writes into.")


def methods_of(declarations: Iterable[Json], package: str | None) -> dict[str, tuple[Json, str]]:
    """By name, the declaration and the `module_path` of each method in a package, or of each name in any."""
    found: dict[str, tuple[Json, str]] = {}
    for declaration in (declaration for declaration in declarations if declaration["kind"] != "loader"):
        for module in declaration["modules"]:
            if package in (None, module.partition(".")[0]):
                found.setdefault(declaration["name"], (declaration, module))
    return found


def parameters_of(declaration: Json) -> list[Parameter]:
    data = "`[angle, row, column]`, or a volume as `[y, row, x]`. It is not changed."
    parameters = [Parameter("data", "ArrayLike", REQUIRED, data, True)]
    supplies = [
        ("angles", declaration["angles"], "One for each projection, in radians."),
        ("flats", declaration["darks_and_flats"], "`[frame, row, column]` or one frame. Their mean is used."),
        ("darks", declaration["darks_and_flats"].replace("required", "optional"), "The same. None means zeros."),
    ]
    for name, use, meaning in (supply for supply in supplies if supply[1] != "never"):
        may_be_none = use == "optional" or name == "flats"
        default = None if use == "optional" else REQUIRED
        parameters.append(Parameter(name, "ArrayLike" + " | None" * may_be_none, default, meaning, True))
    for own in declaration["parameters"]:
        default = own["schema"].get("default")
        # A call has no earlier step whose side output could be the default.
        if own["required"] or (isinstance(default, str) and default.startswith("${{")):
            default = REQUIRED
        meaning = f"{own['meaning']} It takes {own['takes']}."
        parameters.append(Parameter(own["name"], annotation(own["schema"]), default, meaning))
    parameters += [QUANTITY] * declaration["minds_quantity"]
    return [*parameters, *[OUTPUT] * (declaration["kind"] == "writer"), *RESOURCES]


def annotation(schema: Json) -> str:
    if alternatives := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return " | ".join(dict.fromkeys(map(annotation, alternatives)))
    if "const" in schema or "enum" in schema:
        return f"Literal[{', '.join(map(repr, schema.get('enum') or [schema['const']]))}]"
    names = schema.get("type", [])
    items = schema["items"] if isinstance(schema.get("items"), dict) else {}
    forms = {**JSON_TYPES, "object": "Mapping[str, Any]", "array": f"Sequence[{annotation(items) if items else 'Any'}]"}
    return " | ".join(forms[name] for name in ([names] if isinstance(names, str) else names)) or "Any"


def result_of(declaration: Json) -> tuple[str, str]:
    """Its type and its meaning."""
    if declaration["kind"] == "writer":
        return "Path", "The path of what it has written."
    if declaration["gives_data"]:
        return "NDArray[Any]", "A new array."
    return "dict[str, Any]", f"What it has found: {', '.join(declaration['side_outputs'])}."


def docstring(declaration: Json) -> str:
    def entry(heading: str, meaning: str) -> str:
        return f"{heading}\n{textwrap.fill(meaning, 100, initial_indent=' ' * 4, subsequent_indent=' ' * 4)}"

    entries = [entry(f"{own.name} : {own.annotation}", own.meaning) for own in parameters_of(declaration)]
    sections = {
        "Parameters": "\n".join(entries),
        "Returns": entry(*result_of(declaration)),
        "References": declaration["citation"],
    }
    parts = [f"{title}\n{'-' * len(title)}\n{text}" for title, text in sections.items() if text]
    return "\n\n".join([declaration["description"], *parts])


def stub(declarations: list[Json], package: str | None) -> str:
    """The text of a module's `.pyi` file."""
    lines = [STUB_START, *(f"from . import {name} as {name}" for name in PACKAGES if package is None)]
    for name, (declaration, _) in methods_of(declarations, package).items():
        parameters = parameters_of(declaration)
        words = [
            f"{own.name}: {own.annotation}" + f" = {own.default!r}" * (own.default is not REQUIRED)
            for own in parameters
        ]
        words.insert(sum(own.is_positional for own in parameters), "*")
        lines.append(
            f"\ndef {name}({', '.join(words)}) -> {result_of(declaration)[0]}:\n    {docstring(declaration)!r}"
        )
    return "\n".join(lines) + "\n"
