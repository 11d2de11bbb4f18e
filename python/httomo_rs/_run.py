"""Running a pipeline in this process."""

from __future__ import annotations

import functools
import html
import json
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _engine
from ._listener import Listener, Progress
from ._scan import LOADER, Frames, Scan, lent_scan, open
from ._steps import Step, Steps
from ._values import as_json, checked_resources

ARRAY_ENDINGS = (".h5", ".nxs", ".zarr", ".ome.tif")


class Run:
    """A finished run. Jupyter shows its report.

    folder: The run folder.
    results: Its `results.json`.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self.results: dict[str, Any] = json.loads((self.folder / "results.json").read_bytes())

    @functools.cached_property
    def volume(self) -> Frames:
        """The last result or volume that it has saved, as `[y, row, x]`. It is read as it is indexed."""
        saved = [name for name in self.results["outputs"] if name.endswith(ARRAY_ENDINGS)]
        if not saved:
            raise _engine.Error(f"the run in {self.folder} has saved no array; give a step `save_result: true`")
        frames = open(self.folder / saved[-1]).projections
        assert isinstance(frames, Frames)
        return frames

    def __repr__(self) -> str:
        return f"<Run in {self.folder}: {', '.join(self.results['outputs']) or 'no outputs'}>"

    def _repr_html_(self) -> str:
        # A frame keeps the report's style and script apart from the notebook's.
        page = html.escape((self.folder / "report.html").read_text(encoding="utf-8"))
        return f'<iframe sandbox="allow-scripts" style="width: 100%; height: 80vh; border: 0" srcdoc="{page}"></iframe>'


def run(
    pipeline: str | os.PathLike[str] | Iterable[Step],
    input: str | os.PathLike[str] | Scan | None = None,
    output: str | os.PathLike[str] = ".",
    *,
    name: str | None = None,
    set: Mapping[str, Any] | None = None,
    threads: int | None = None,
    device: str | None = None,
    max_memory: int | str = 0,
    quick: bool = False,
    resume: bool = False,
    plugins: Iterable[str | os.PathLike[str]] = (),
    progress: bool | Progress | None = None,
) -> Run:
    """Runs a pipeline in this process, as `httomo-rs run` does.

    pipeline: A file, or a list of steps. A step is a dictionary as in a file, the name of a method, or a function, which
        may also be a dictionary's `method`. A list may leave out the loader, and its last result is saved.
    input: A path or a `Scan`. By default it is the loader's `input`.
    output: Where to make the run folder.
    name: The run folder's name. By default it is named for the time.
    set: Values for parameters, such as `{"reconstruct.center": 81.5}`.
    threads, device, max_memory, quick, resume, plugins: As the command's flags. `max_memory` covers the run, and not
        what this program holds.
    progress: Whether to show a bar, or a function that gets a task's name, the slices that are done and their number.
        By default a terminal and a notebook get a bar.
    """
    if not isinstance(output, (str, os.PathLike)):
        raise _engine.Error(f"`output` must be a path, not {output!r:.60}")
    if isinstance(pipeline, Mapping):
        pipeline = [pipeline]
    path = Path(pipeline) if isinstance(pipeline, (str, os.PathLike)) else None
    steps = Steps(() if isinstance(pipeline, (str, os.PathLike)) else pipeline)
    arrays, settings = None, {}
    if isinstance(input, Scan) and input._source:
        input, parameters = input._source
        settings = {f"{LOADER}.{name}": value for name, value in parameters.items()}
    elif isinstance(input, Scan):
        arrays, input = lent_scan(input), None
    elif not isinstance(input, (str, os.PathLike, type(None))):
        raise _engine.Error(f"`input` must be a path or a `Scan`, not a {type(input).__name__}")
    if resume and (arrays or steps.functions):
        raise _engine.Error("`resume` needs a scan in a file and no functions as steps, or a change would go unseen")
    threads, device = checked_resources(threads, device)
    request = {
        "path": path,
        "steps": steps.text(),
        "settings": [f"{target}={as_json(value)}" for target, value in [*settings.items(), *(set or {}).items()]],
        "input": input,
        "scan": arrays,
        "output": output,
        "name": name,
        "threads": threads,
        "device": device,
        "max_memory": str(max_memory),
        "quick": bool(quick),
        "resume": bool(resume),
        "plugins": [plugins] if isinstance(plugins, (str, os.PathLike)) else list(plugins),
        "python": sys.executable,
        "serve": steps.serve if steps.functions else None,
    }
    with Listener(progress) as listener:
        try:
            return Run(_engine.run(request, listener))
        except _engine.Error as error:
            raise error from (steps.worker.failure if steps.worker else None)
