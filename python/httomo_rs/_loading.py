"""Imports what the user named as a plugin, and finds its functions."""

from __future__ import annotations

import hashlib
import importlib
import importlib.metadata
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from ._function import Function, Json, MisuseError


def load(target: dict[str, str], wanted: list[list[str]] | None) -> tuple[Json, list[Function]]:
    """The plugin's record and functions. `wanted` is a pipeline's modules and methods, or None for all."""
    earlier = set(sys.modules)
    if "path" in target:
        path = Path(target["path"])
        name, root = path.name if path.is_dir() else path.stem, import_path(path)
    else:
        name, root = target["installed"], import_installed(target["installed"])
    modules = {name: root}
    if wanted is None:
        modules.update(submodules(name, root))
    for module_path, _ in wanted or []:
        below = module_path[len(name) :]
        # Importing `__main__` would run the package as a program.
        is_inside = module_path.startswith(f"{name}.") and all(map(str.isidentifier, below[1:].split(".")))
        if is_inside and ".__" not in below and (module := import_if_present(root.__name__ + below)):
            modules[module_path] = module

    functions: list[Function] = []
    for module_path, module in modules.items():
        asked = {method for own, method in wanted or [] if own == module_path}
        functions += functions_of(module_path, module, asked)
    plugin = record(name, root, is_installed="installed" in target)
    if "path" in target:
        plugin["imports"] = neighbours(Path(target["path"]), set(sys.modules) - earlier)
    return plugin, functions


def import_path(path: Path) -> ModuleType:
    """Its neighbours become importable too, but hide no module that Python already has."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    name, source = (path.name, path / "__init__.py") if path.is_dir() else (path.stem, path)
    if name.isidentifier() and name != "__main__" and name not in sys.modules:
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve() == source.resolve():
            return importlib.import_module(name)
    known = sys.modules.get(name)
    if known and path_of(known).resolve() == path.resolve():
        return known
    spec = importlib.util.spec_from_file_location(f"httomo_rs_plugin_{len(sys.modules)}", source)
    if spec is None or spec.loader is None:
        raise MisuseError("it is not a Python module")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def import_installed(name: str) -> ModuleType:
    module = import_if_present(name)
    if module is None:
        raise MisuseError(f"there is no such file or folder, and {sys.executable} has no such package")
    return module


def import_if_present(name: str) -> ModuleType | None:
    """A module that exists but lacks a dependency is an error."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            return None
        raise


def submodules(name: str, package: ModuleType) -> Iterator[tuple[str, ModuleType]]:
    for found in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if found.name.startswith(("_", "test")) or found.name in ("setup", "conftest"):
            continue
        try:
            module = importlib.import_module(f"{package.__name__}.{found.name}")
        except Exception as error:  # noqa: BLE001 (optional parts of a package fail in many ways)
            print(f"{name}.{found.name} is left out: {error}", file=sys.stderr)
            continue
        yield f"{name}.{found.name}", module
        yield from submodules(f"{name}.{found.name}", module)


def functions_of(module_path: str, module: ModuleType, asked: set[str]) -> Iterator[Function]:
    """The module's own functions, and any others that a pipeline asks it for."""
    own = [name for name, value in vars(module).items() if is_own(value, module)]
    for name in dict.fromkeys([*own, *getattr(module, "__all__", []), *sorted(asked)]):
        value = None if name.startswith("_") else getattr(module, name, None)
        if callable(value) and not inspect.isclass(value):
            function = Function(name, module_path, value)
            if function.takes_data:
                yield function


def is_own(value: object, module: ModuleType) -> bool:
    return callable(value) and getattr(value, "__module__", None) == module.__name__


def neighbours(plugin: Path, imported: set[str]) -> dict[str, str]:
    """The hash of each of these modules that lies beside the plugin."""
    paths = (path_of(sys.modules[name]) for name in sorted(imported) if is_top_level(name))
    return {path.name: sha256(path) for path in paths if path.parent == plugin.parent and path != plugin}


def is_top_level(name: str) -> bool:
    return "." not in name and isinstance(sys.modules[name], ModuleType)


def path_of(module: ModuleType) -> Path:
    return Path(next(iter(vars(module).get("__path__", [])), None) or vars(module).get("__file__") or sys.executable)


def sha256(path: Path) -> str:
    if not path.is_dir():
        return hashlib.sha256(path.read_bytes()).hexdigest()
    files = sorted(path.rglob("*.py"))
    lines = (f"{sha256(file)}  {file.relative_to(path)}\n" for file in files if file.is_file())
    return hashlib.sha256("".join(lines).encode(errors="replace")).hexdigest()


def record(name: str, module: ModuleType, is_installed: bool) -> Json:
    path, top = path_of(module), name.partition(".")[0]
    version = getattr(sys.modules[top] if is_installed else module, "__version__", None)
    if version is None and is_installed:
        version = next((found.version for found in importlib.metadata.distributions(name=top)), None)
    return {"path": str(path), "version": None if version is None else str(version), "sha256": sha256(path)}
