"""Starting httomo-rs in a folder that is removed afterwards."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Step = dict[str, object]


def step(method: str, **parameters: object) -> Step:
    """One entry of a pipeline."""
    return {"method": method, "parameters": parameters}


@dataclass(frozen=True)
class Program:
    binary: Path
    folder: Path

    def call(self, *arguments: object, ranks: int = 1) -> str:
        """Gives all that it printed. A failure ends the benchmark."""
        launcher = ["mpirun", "-n", str(ranks), "--bind-to", "none"] if ranks > 1 else []
        command = [*launcher, str(self.binary), *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stdout}")
        return done.stdout

    def pipeline(self, steps: Sequence[Step], name: str = "run") -> Path:
        """Writes the steps as a pipeline file."""
        path = self.folder / f"{name}.yaml"
        path.write_text(json.dumps(steps))
        return path

    def run(self, steps: Sequence[Step], *options: object, name: str = "run", ranks: int = 1) -> Path:
        """Runs a pipeline, and gives its run folder."""
        self.call("run", self.pipeline(steps, name), "--output-folder-name", name, *options, ranks=ranks)
        return self.folder / name
