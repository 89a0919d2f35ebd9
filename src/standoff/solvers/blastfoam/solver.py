"""The solver protocol for blastFoam: render, mesh, solve or resume, and validate the probe record."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from standoff.config import SolverSettings
from standoff.errors import CaseFailed, StandoffError
from standoff.physics.loads import Histories, extract_loads
from standoff.solvers.blastfoam import checkpoints, install, running
from standoff.solvers.blastfoam.cost import estimate_cost
from standoff.solvers.blastfoam.extraction import compute_overpressure, find_record_faults
from standoff.solvers.blastfoam.identity import serialize_identity
from standoff.solvers.blastfoam.probe_files import ProbeRecord, raise_if_diverged, read_record
from standoff.solvers.blastfoam.render import CasePlan, plan_case, render_case, render_files
from standoff.solvers.protocol import Case, Cost, Progress

# While the wave has not passed every point, the run is extended to these multiples of its planned end time.
END_TIME_FACTORS = (1.0, 1.4, 2.0)
# The maximum distance, in surface cells, by which blastFoam may move a point into the mesh.
MAX_DISPLACEMENT_CELLS = 1.5


class BlastFoamSolver:
    name = "blastfoam"

    def __init__(self, settings: SolverSettings) -> None:
        self._settings = settings.blastfoam
        self._checkpoint_seconds = max(1, round(60 * settings.checkpoint_minutes))

    def get_identity(self) -> dict[str, Any]:
        return serialize_identity(self._settings)

    def run_preflight(self, cores: int = 1, cases: Iterable[Case] = (), on_login_node: bool = False) -> None:
        """Raise StandoffError unless the dictionaries of `cases` parse, and the programs and MPI start."""
        for case in cases:
            plan = plan_case(case, self._settings)
            render_files(case, plan, self._settings, plan.layout.end_time, self._checkpoint_seconds)
        install.check_solver(self._settings.install)
        if cores > 1:
            install.check_launcher(self._settings.install, cores, on_login_node)

    def estimate_cost(self, case: Case) -> Cost:
        return estimate_cost(case, self._settings)

    def prepare_case(self, case: Case, case_directory: Path) -> None:
        plan = plan_case(case, self._settings)
        render_case(
            case, plan, self._settings, case_directory, plan.layout.end_time, self._checkpoint_seconds
        )

    def run_case(
        self, case: Case, case_directory: Path, cores: int = 1, progress: Progress | None = None
    ) -> Histories:
        plan = plan_case(case, self._settings)
        probe_directory = case_directory / "postProcessing" / "probes"
        for factor in END_TIME_FACTORS:
            end_time = plan.layout.end_time * factor
            # A stamp for each end time, so that a kill before the histories are stored repeats no step.
            stamp = case_directory / f"solved-to-{end_time:.6g}"
            if not (stamp.exists() and any(probe_directory.glob("*/p"))):
                render_case(case, plan, self._settings, case_directory, end_time, self._checkpoint_seconds)
                self._solve_to_end_time(plan, case_directory, cores, end_time, progress)
                stamp.touch()
            record = read_record(probe_directory)
            raise_if_diverged(record, probe_directory)
            validate_sample_positions(case, plan, record)
            full_histories = compute_overpressure(record)
            in_range = full_histories.time_s <= end_time
            histories = Histories(
                full_histories.time_s[in_range], full_histories.overpressure_pa[:, in_range]
            )
            if not extract_loads(histories, recover_peaks=False).faults:
                break
        return histories

    def _solve_to_end_time(
        self, plan: CasePlan, case_directory: Path, cores: int, end_time: float, progress: Progress | None
    ) -> None:
        install.check_solver(self._settings.install)
        running.wait_for_orphaned_processes(case_directory)
        resumed = (
            running.is_source_validated(case_directory)
            and checkpoints.rewind_to_checkpoint(case_directory) is not None
        )
        rank_count = len(checkpoints.list_rank_directories(case_directory)) if resumed else cores
        if rank_count > cores:
            raise StandoffError(
                f"{case_directory}: its checkpoint has {rank_count} ranks, but cores is {cores}. "
                f"Use {rank_count} ranks to resume, or delete the directory to restart the case."
            )
        if rank_count > 1:
            install.check_launcher(self._settings.install, rank_count)
        if not resumed:
            # Allrun leaves a collated run's processorsN directory, whose times OpenFOAM would still read.
            checkpoints.delete_fields(case_directory)
            running.run_meshing(case_directory, rank_count)

        def report_progress(time: float) -> None:
            if progress is not None:
                progress(min(time / end_time, 1))

        running.run_solver(case_directory, rank_count, None if resumed else plan.charge, report_progress)

    def prune_case(self, case_directory: Path) -> None:
        checkpoints.delete_fields(case_directory)


def validate_sample_positions(case: Case, plan: CasePlan, record: ProbeRecord) -> None:
    """Raise CaseFailed if the sampled positions differ from `plan.samples`, or a record has a fault."""
    if len(record.positions) != len(plan.samples):
        raise CaseFailed(f"the solver sampled {len(record.positions)} points, not {len(plan.samples)}")
    displacements = np.linalg.norm(record.positions - plan.samples, axis=1)
    faults = {
        int(point): f"displaced by {displacements[point]:.3g} m, since it lies outside the mesh"
        for point in np.flatnonzero(displacements > MAX_DISPLACEMENT_CELLS * plan.surface_cell)
    } | find_record_faults(record)
    if faults:
        names = [f"probe {name}" for name in case.probes.names]
        names += [f"surface point {index}" for index in range(len(displacements) - len(names))]
        summary = "; ".join(f"{names[point]}: {faults[point]}" for point in sorted(faults)[:10])
        raise CaseFailed(summary + (f"; and {len(faults) - 10} more" if len(faults) > 10 else ""))
