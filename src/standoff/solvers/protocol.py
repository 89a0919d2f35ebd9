"""The interface between a campaign and a solver."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from standoff.config import SourceSettings
    from standoff.geometry import Probes, Structure
    from standoff.physics.loads import Histories
    from standoff.scenarios import Scenario

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Case:
    """One simulation. `resolution` is the cell size over the cube root of the mass, in m/kg^(1/3).

    `surface` holds further points over the whole structure, whose loads are kept beside the probes'.
    """

    scenario: Scenario
    structure: Structure | None
    ground: bool
    probes: Probes
    source: SourceSettings
    resolution: float
    surface: Probes | None = None


@dataclass(frozen=True)
class Cost:
    """A rough estimate, made without running anything."""

    core_seconds: float
    memory_bytes: float
    disk_bytes: float


class Solver(Protocol):
    """The constructor, `get_identity` and `estimate_cost` are fast and import no large library."""

    name: str

    def get_identity(self) -> dict[str, Any]:
        """Return, as JSON values, the `version` and exactly the settings that determine a result."""

    def estimate_cost(self, case: Case) -> Cost:
        """Raises StandoffError if the case is too large to run."""

    def prepare_case(self, case: Case, case_directory: Path) -> None:
        """Write the input files into `case_directory`. Idempotent, and preserves checkpoints."""

    def run_case(
        self, case: Case, case_directory: Path, cores: int = 1, progress: Progress | None = None
    ) -> Histories:
        """Run or resume. Rows are the probes, then the surface points. Raises CaseFailed."""

    def prune_case(self, case_directory: Path) -> None:
        """Delete fields and checkpoints, once the histories are safely stored."""
