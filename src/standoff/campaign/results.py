"""The layout of results/NAME/. `standoff status` imports this, so it imports no heavy library."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from standoff.errors import StandoffError
from standoff.files import replace_atomically

# The output files of each stage. Snakemake deletes a job's declared outputs before it starts and when it
# fails, so rules declare only a stamp, and these files are replaced atomically.
STAGE_OUTPUTS = {
    "sample": ("scenarios.csv", "probes.csv", "preview.png"),
    "extract": ("dataset.h5",),
    "grid_search": ("grid_search.csv",),
    "train": ("model.h5",),
    "validate": ("metrics.json", "validation.h5"),
    "compare": ("comparison.csv",),
    "design_loads": ("design_loads.csv",),
    "report": ("report.html",),
}


def compute_digest(value: Any) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of JSON values or bytes."""
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()[:16]


def read_json(path: Path) -> dict[str, Any]:
    """Return an empty dictionary if the file does not exist."""
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except ValueError:
        raise StandoffError(
            f"{path}: is damaged (invalid JSON). Delete it and run again: no case is lost."
        ) from None


def write_json(path: Path, value: dict[str, Any]) -> bool:
    """Return False if the content is unchanged: the file then keeps its mtime, and triggers no rerun."""
    data = json.dumps(value).encode()
    if path.exists() and path.read_bytes() == data:
        return False
    with replace_atomically(path) as temporary:
        temporary.write_bytes(data)
    return True


@dataclass(frozen=True)
class CaseDirectory:
    """Named by the run's identity. The case is finished when `result` exists."""

    path: Path

    @property
    def result(self) -> Path:
        return self.path / "result.h5"

    @property
    def lock(self) -> Path:
        return self.path / "lock"

    @property
    def record(self) -> Path:
        """The identity's inputs, the progress, the CPU time and any failure message."""
        return self.path / "case.json"

    @property
    def finished(self) -> bool:
        return self.result.exists()

    @property
    def failure(self) -> str | None:
        return read_json(self.record).get("failure")


@dataclass(frozen=True)
class Results:
    path: Path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def get_case_directory(self, identity: str) -> CaseDirectory:
        return CaseDirectory(self.path / "cases" / identity)

    def get_log_path(self, name: str) -> Path:
        return self.path / "logs" / f"{name}.log"

    def get_state_path(self, name: str) -> Path:
        """Return the path of an internal state file."""
        return self.path / "state" / name

    @property
    def settings_path(self) -> Path:
        """The config as the controller last read it. Jobs read this, never the user's file."""
        return self.get_state_path("settings.json")

    @property
    def runs(self) -> Path:
        """The index of the planned runs."""
        return self.get_state_path("runs.json")

    @property
    def controller_lock(self) -> Path:
        return self.get_state_path("controller.lock")

    def get_stamp_path(self, stage: str, key: str) -> Path:
        """The stamp exists once `stage` has completed with the stage key `key`."""
        return self.get_state_path("done") / f"{stage}.{key}"
