"""The built-in solver behind the protocol. Numba is imported only to run."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from standoff.errors import StandoffError
from standoff.physics.materials import AFTERBURN

if TYPE_CHECKING:
    from standoff.config import SolverSettings
    from standoff.physics.loads import Histories
    from standoff.solvers.protocol import Case, Cost, Progress

# Raise this with any change that alters results: finished cases are then run again.
VERSION = "3"
_CHECKPOINT = "checkpoint.npz"


class BuiltinSolver:
    name = "builtin"

    def __init__(self, settings: SolverSettings) -> None:
        self._settings = settings

    def get_identity(self) -> dict[str, Any]:
        afterburn = {"energy_j_kg": AFTERBURN.energy_j_kg, "scaled_duration_s": AFTERBURN.scaled_duration_s}
        return {"version": VERSION, "afterburn": afterburn}

    def estimate_cost(self, case: Case) -> Cost:
        from standoff.solvers.builtin.planning.cost import estimate_cost

        cost = estimate_cost(case)
        if cost.memory_bytes > self._settings.memory_gb * 1e9:
            raise StandoffError(
                f"Scenario {case.scenario.name}: the grid needs about {cost.memory_bytes / 1e9:.3g} GB, and "
                f"solver.memory_gb is {self._settings.memory_gb:g}. Raise that, use a coarser "
                "solver.resolution, or place probes only on the part of the structure near the source."
            )
        return cost

    def prepare_case(self, case: Case, case_directory: Path) -> None:
        case_directory.mkdir(parents=True, exist_ok=True)

    def run_case(
        self, case: Case, case_directory: Path, cores: int = 1, progress: Progress | None = None
    ) -> Histories:
        from standoff.solvers.builtin.backends.selection import select_backend
        from standoff.solvers.builtin.integrator.checkpoint import CheckpointFile
        from standoff.solvers.builtin.simulation import Simulation

        settings = self._settings
        backend = select_backend(settings.device, cores, self.estimate_cost(case).memory_bytes)
        checkpoint = CheckpointFile(case_directory / _CHECKPOINT, 60 * settings.checkpoint_minutes)
        return Simulation(
            backend, checkpoint, settings.memory_gb * 1e9, progress or (lambda _: None)
        ).run_case(case)

    def prune_case(self, case_directory: Path) -> None:
        (case_directory / _CHECKPOINT).unlink(missing_ok=True)
