"""Simulation of a few scenarios without the workflow: `standoff.simulate` and its command."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from standoff.campaign import loads, simulation
from standoff.campaign.results import Results
from standoff.campaign.runs import RunFactory
from standoff.campaign.site import Site
from standoff.config import Config, load_config
from standoff.errors import CaseFailed, StandoffError
from standoff.physics.loads import LOAD_COLUMNS, Histories
from standoff.scenarios import read_scenarios, validate_scenarios
from standoff.solvers import create_solver
from standoff.storage import read_case_histories
from standoff.tables import TableLike, write_table
from standoff.threads import MAX_THREADS
from standoff.unit_system import UnitSystem
from standoff.verification.mesh_runs import list_resolutions

if TYPE_CHECKING:
    import pandas as pd

# Receives the index of the scenario and the completed fraction of its run.
type BatchProgress = Callable[[int, float], None]


def simulate(
    config: Config | str | os.PathLike[str],
    scenarios: TableLike,
    *,
    cores: int | None = None,
    histories: bool = False,
    work_directory: str | os.PathLike[str] | None = None,
    progress: BatchProgress | None = None,
) -> "pd.DataFrame | tuple[pd.DataFrame, dict[str, Histories]]":
    """Simulate scenarios at `solver.resolution`, or the coarsest candidate, with no mesh check.

    Args:
        config: A config file, or the result of `load_config`.
        scenarios: A DataFrame, a mapping of columns or a table file: mass_kg, x, y, z, optional vx, vy, vz.
        cores: Threads of the built-in solver (default: up to 8), or blastFoam's MPI ranks (default: 1).
        histories: Also return each scenario's histories by name, with a row for each probe and panel.
        work_directory: Keeps the cases, so that a later call reuses or resumes them. Default: temporary.
        progress: Called with the index of the scenario and the completed fraction of its run.

    Returns:
        One row of loads for each scenario and probe or panel; with `histories`, the pair (loads, histories).

    Raises:
        StandoffError: An input is invalid, or a scenario produced no valid loads.
    """
    import pandas as pd

    config = config if isinstance(config, Config) else load_config(config)
    with tempfile.TemporaryDirectory(prefix="standoff-") as temporary_directory:
        batch = SimulationBatch(config, scenarios, Path(work_directory or temporary_directory))
        table = pd.concat(map(pd.DataFrame, batch.iterate_loads(cores, progress)), ignore_index=True)
        batch.raise_on_failure("These scenarios produced no loads:")
        return (table, batch.read_histories()) if histories else table


class SimulationBatch:
    """The runs of a scenario table. The constructor validates every input, and writes nothing."""

    def __init__(self, config: Config, table: TableLike, work_directory: Path) -> None:
        self._config, self.results = config, Results(work_directory)
        self.solver = create_solver(config.solver)
        self.resolution = config.solver.resolution or list_resolutions(config)[0]
        scenarios = read_scenarios(table)
        self._site = site = Site.from_config(config, has_surface=False)
        source = Path(table) if isinstance(table, str | os.PathLike) else "scenarios"
        validate_scenarios(scenarios, site.structure, config.ground, source)
        factory = RunFactory(config, self.solver, site, config.ground)
        self.runs = [factory.create_run(scenario, self.resolution) for scenario in scenarios]
        self.failures: dict[str, str] = {}

    def iterate_loads(self, cores: int | None, progress: BatchProgress | None) -> Iterator[dict[str, Any]]:
        """Simulate each scenario and yield its rows. A failure gives NaN loads and a `failures` entry."""
        is_builtin = self._config.solver.name == "builtin"
        cores = cores or (min(os.cpu_count() or 1, MAX_THREADS) if is_builtin else 1)
        for index, run in enumerate(self.runs):
            case_directory = self.results.get_case_directory(run.id)
            report_progress = partial(progress or (lambda index, fraction: None), index)
            report_progress(0.0)
            try:
                simulation.simulate_case(
                    run, case_directory, self.solver, self._config, cores, report_progress
                )
                values = loads.read_loads(case_directory.result, run.id, self._config.extraction).values
            except CaseFailed as error:
                self.failures[run.name] = str(error)
                values = np.full((len(LOAD_COLUMNS), len(self._site.probes)), np.nan)
            report_progress(1.0)
            yield loads.build_load_rows(run.name, self._site.probes, values, self._site.structure)

    def read_histories(self) -> dict[str, Histories]:
        get_directory = self.results.get_case_directory
        return {run.name: read_case_histories(get_directory(run.id).result) for run in self.runs}

    def write_loads(
        self,
        output: Path,
        cores: int | None,
        progress: BatchProgress,
        units: UnitSystem,
        histories_path: Path | None,
    ) -> None:
        """Write the tables, then remove the work directory unless a scenario failed."""
        write_table(output, self.iterate_loads(cores, progress), 6, units)
        if histories_path:
            write_table(histories_path, self._iterate_history_rows(), 9, units)
        if not self.failures and not self._config.solver.keep_fields:
            shutil.rmtree(self.results / "cases")
            self.results.path.rmdir()

    def _iterate_history_rows(self) -> Iterator[dict[str, Any]]:
        for run in (run for run in self.runs if run.name not in self.failures):
            histories = read_case_histories(self.results.get_case_directory(run.id).result)
            rows, steps = np.nonzero(~np.isnan(histories.overpressure_pa))
            yield {
                "scenario": run.name,
                "probe": np.array(self._site.probes.names, object)[rows],
                "time_ms": 1e3 * histories.time_s[steps],
                "overpressure_kpa": histories.overpressure_pa[rows, steps].astype(float) / 1e3,
                "shape": "simulated",
            }

    def raise_on_failure(self, headline: str) -> None:
        if self.failures:
            causes = (f"\n  scenario {name}: {cause}" for name, cause in self.failures.items())
            raise StandoffError(headline + "".join(causes))
