"""The campaign that a config and a results directory define. Used by the controller and by jobs."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from standoff.campaign import rounds
from standoff.campaign.design_rounds import DesignRound, list_design_scenarios
from standoff.campaign.keys import compute_stage_keys
from standoff.campaign.loads import compute_extraction_key
from standoff.campaign.results import (
    STAGE_OUTPUTS,
    CaseDirectory,
    Results,
    compute_digest,
    read_json,
    write_json,
)
from standoff.campaign.runs import Run, RunFactory, create_free_field_factory, deserialize_scenario
from standoff.campaign.settings import serialize_settings
from standoff.campaign.site import Site
from standoff.config import Config
from standoff.errors import StandoffError
from standoff.scenarios import Scenario, generate_scenarios, pack_scenarios, unpack_scenarios
from standoff.solvers import create_solver
from standoff.storage import read_tree, write_tree
from standoff.storage.mesh_verdict import MeshVerdict
from standoff.verification import mesh_check
from standoff.verification.mesh_runs import MeshStudy, list_resolutions

DESIGN_ROUNDS_FILE = "design_rounds.json"
REFINEMENT_RATIO = 0.7
# The structure check selects from the first scenarios, so that scenarios.count does not affect it.
STRUCTURE_CHECK_CANDIDATE_COUNT = 8


class Campaign:
    def __init__(self, config: Config, results: Results, keys: dict[str, str] | None = None) -> None:
        self.config, self.results = config, results
        self.solver = create_solver(config.solver)
        self.keys = keys or compute_stage_keys(config, self.solver)

    @classmethod
    def from_directory(cls, directory: Path | str) -> Self:
        """Load the settings that the controller saved, ignoring later edits to the config file."""
        results = Results(Path(directory))
        saved = read_json(results.settings_path)
        if not saved:
            raise StandoffError(f"{directory}: holds no campaign.")
        return cls(Config.model_validate(saved["config"]), results, saved["keys"])

    def save_settings(self) -> None:
        """Store the config, geometry and scenarios for jobs, and delete stamps with outdated keys."""
        site, design = self._get_cache_path("site"), self._get_cache_path("design")
        if not site.exists():
            write_tree(site, "site", self.site.to_tree())
        if not design.exists():
            names = np.array([scenario.name for scenario in self.pool], dtype=str)
            write_tree(design, "design", {"arrays": list(pack_scenarios(self.pool)), "names": names})
        write_json(
            self.results.settings_path, {"config": self.config.model_dump(mode="json"), "keys": self.keys}
        )
        current = {self.get_stamp_path(stage) for stage in STAGE_OUTPUTS}
        for stamp in set(self.results.get_state_path("done").glob("*")) - current:
            stamp.unlink()

    def get_stamp_path(self, stage: str) -> Path:
        return self.results.get_stamp_path(stage, self.keys[stage])

    def get_grid_point_path(self, index: int | str) -> Path:
        return self.results.get_state_path(f"grid_search.{self.keys['grid_search']}/{index}.json")

    @property
    def tuning(self) -> Path | None:
        """The grid search's table, if training uses its hyperparameters."""
        return self.results / "grid_search.csv" if self.config.surrogate.grid_search else None

    def _get_cache_path(self, name: str) -> Path:
        return self.results.get_state_path(f"{name}.{self.keys[name]}.h5")

    @cached_property
    def site(self) -> Site:
        stored = self._get_cache_path("site")
        if stored.exists():
            return Site.from_tree(read_tree(stored, "site"))
        site = Site.from_config(self.config)
        # Case identities hash the triangles, so keep the cached triangulation of an unchanged surface.
        previous_path = self.results.get_state_path(f"site.{self.keys['site_inputs']}.h5")
        if site.structure is not None and previous_path.exists():
            previous = Site.from_tree(read_tree(previous_path, "site"))
            if previous.structure is not None and previous.structure.matches_surface(site.structure):
                return previous
        return site

    @cached_property
    def pool(self) -> list[Scenario]:
        """The design's scenarios. With active learning, only some are simulated."""
        if not self._get_cache_path("design").exists():
            return generate_scenarios(self.config, self.site.structure, rounds.compute_pool_size(self.config))
        tree = read_tree(self._get_cache_path("design"), "design")
        masses, positions, velocities = tree["arrays"]
        return unpack_scenarios(masses, positions, velocities, tree["names"].tolist())

    @cached_property
    def run_factory(self) -> RunFactory:
        return RunFactory(self.config, self.solver, self.site, self.config.ground)

    def get_case_directory(self, run: Run) -> CaseDirectory:
        return self.results.get_case_directory(run.id)

    def find_run(self, identity: str) -> Run:
        """Recreate the scheduled run, and verify that its inputs still hash to `identity`."""
        run_specs = read_json(self.results.runs).get("runs", [])
        if spec := next((spec for spec in run_specs if spec["id"] == identity), None):
            run_factory = (
                create_free_field_factory(self.config, self.solver, spec["points"])
                if spec["role"] == "mesh"
                else self.run_factory
            )
            run = run_factory.create_run(deserialize_scenario(spec), spec["resolution"], spec["role"])
            if run.id == identity:
                return run
        raise StandoffError(
            f"Case {identity} is no longer part of this campaign: the config, the solver or its templates "
            "changed after it was scheduled. Run the workflow again."
        )

    # The mesh

    @cached_property
    def mesh_study(self) -> MeshStudy:
        return MeshStudy(self.config, self.site.probes, self.site.get_centre(self.config), self.pool)

    @cached_property
    def mesh_plan(self) -> tuple[list[Run], list[str]]:
        """The free-field runs, and a note on each finer mesh that is too large to try."""
        runs: list[Run] = []
        notes: list[str] = []
        if self.config.mesh_check.skip:
            return runs, notes
        required_resolution = self.first_resolution
        for resolution in list_resolutions(self.config):
            cases = self.mesh_study.create_static_cases(resolution)
            cases += (
                self.mesh_study.create_moving_cases(resolution) if resolution == required_resolution else []
            )
            selected_runs = [
                create_free_field_factory(self.config, self.solver, points).create_run(
                    scenario, resolution, "mesh"
                )
                for scenario, points in cases
            ]
            try:
                for run in selected_runs:
                    self.solver.estimate_cost(run.case)
                runs += selected_runs
            except StandoffError as error:
                if resolution == required_resolution:
                    raise StandoffError(f"The mesh check cannot run. {error}") from None
                notes.append(f"Resolution {resolution:g} was not tried. {error}")
        return runs, notes

    @property
    def first_resolution(self) -> float:
        return self.config.solver.resolution or list_resolutions(self.config)[0]

    @cached_property
    def mesh_key(self) -> str:
        settings = serialize_settings(self.config.mesh_check, "enforce", "structure")
        runs, notes = self.mesh_plan
        inputs = [settings, self.config.solver.resolution, self.mesh_study.campaign_range, notes]
        return compute_digest(
            [[run.id for run in runs], inputs, compute_extraction_key(self.config.extraction)]
        )

    def read_mesh_verdict(self) -> MeshVerdict | None:
        """Return None if no stored verdict matches `mesh_key`."""
        if self.config.mesh_check.skip:
            return mesh_check.create_unchecked_verdict(self.config)
        record = read_json(self.results / "mesh_check.json")
        return MeshVerdict.from_json(record) if record.get("key") == self.mesh_key else None

    def get_resolution(self) -> float | None:
        if self.config.solver.resolution:
            return self.config.solver.resolution
        verdict = self.read_mesh_verdict()
        return verdict.resolution if verdict else None

    def require_resolution(self) -> float:
        resolution = self.get_resolution()
        if resolution is None:
            raise StandoffError("The mesh check has not chosen a resolution yet, so no case has finished.")
        return resolution

    def plan_structure_check(self, resolution: float) -> tuple[Run, Run] | str:
        """Return the nearest candidate's runs at `resolution` and a finer one, or the reason to skip them."""
        if self.site.structure is None:
            return "there is no structure"
        if self.config.mesh_check.skip:
            return "mesh_check.skip is set"
        if not self.config.mesh_check.structure:
            return "mesh_check.structure is false"
        learning = self.config.active_learning
        candidates = self.pool[: learning.holdout + learning.initial] if learning.enabled else self.pool
        masses, positions, _ = pack_scenarios(candidates[:STRUCTURE_CHECK_CANDIDATE_COUNT])
        scaled_distances = np.linalg.norm(positions - self.site.get_centre(self.config), axis=1) / np.cbrt(
            masses
        )
        scenario = candidates[int(scaled_distances.argmin())]
        finer = self.run_factory.create_run(scenario, round(REFINEMENT_RATIO * resolution, 6), "finer")
        try:
            self.solver.estimate_cost(finer.case)
        except StandoffError as error:
            return f"the finer mesh is too large. {error}"
        return self.run_factory.create_run(scenario, resolution), finer

    # The cases

    def read_rounds(self) -> rounds.Rounds:
        recorded = read_json(self.results.get_state_path("rounds.json"))
        return rounds.replay_rounds(self.config, self.pool, recorded.get(self.compute_rounds_key(), []))

    def compute_rounds_key(self) -> str:
        """Exclude the surrogate's settings and the budget, so that changing them keeps past selections."""
        settings = self.config.active_learning
        initial_scenarios = self.pool[: settings.holdout + settings.initial]
        scenario_arrays: Any = [
            array.tolist()
            for array in pack_scenarios(self.pool if self.config.scenarios.file else initial_scenarios)
        ]
        return compute_digest(
            [
                scenario_arrays,
                settings.holdout,
                settings.initial,
                self.run_factory.shared,
                self.get_resolution(),
            ]
        )

    def list_scenarios(self) -> list[Scenario]:
        return self._list_sampled_scenarios() + self._list_design_scenarios()

    def _list_sampled_scenarios(self) -> list[Scenario]:
        return self.read_rounds().scenarios if self.config.active_learning.enabled else self.pool

    def create_runs(self, resolution: float) -> list[Run]:
        return [self.run_factory.create_run(scenario, resolution) for scenario in self.list_scenarios()]

    def filter_unfinished(self, runs: Sequence[Run]) -> list[Run]:
        return [run for run in runs if not self.get_case_directory(run).finished]

    # The design cases

    def read_design_rounds(self) -> list[DesignRound]:
        recorded = read_json(self.results.get_state_path(DESIGN_ROUNDS_FILE))
        return recorded.get(self._compute_design_rounds_key(), []) if recorded else []

    def record_design_round(self, design_round: DesignRound) -> None:
        path, design_rounds = self.results.get_state_path(DESIGN_ROUNDS_FILE), self.read_design_rounds()
        write_json(
            path, read_json(path) | {self._compute_design_rounds_key(): [*design_rounds, design_round]}
        )

    def count_remaining_design_cases(self) -> int:
        return self.config.design_loads.max_cases - len(self._list_design_scenarios())

    def compute_design_state(self) -> str:
        """Return a digest of all that decides the next design round's choice."""
        arrays = [array.tolist() for array in pack_scenarios(self.list_scenarios())]
        return compute_digest([arrays, self.keys["train"]])

    def needs_design_round(self) -> bool:
        states = {step["state"] for step in self.read_design_rounds() if not step["next"]}
        return self.count_remaining_design_cases() > 0 and self.compute_design_state() not in states

    def _compute_design_rounds_key(self) -> str:
        """Exclude the sampling, the surrogate and the budget, so that a change keeps the design cases."""
        settings = self.config.scenarios
        threat = serialize_settings(settings, "count", "seed", "design", "file")
        file_key = self.keys["design"] if settings.file else None
        return compute_digest([threat, file_key, self.run_factory.shared, self.get_resolution()])

    def _list_design_scenarios(self) -> list[Scenario]:
        """A finished case is kept if `max_cases` is lowered, since it may hold the largest load."""
        if not (design_rounds := self.read_design_rounds()) or not (resolution := self.get_resolution()):
            return []
        return [
            scenario
            for index, scenario in enumerate(
                list_design_scenarios(design_rounds, self._list_sampled_scenarios())
            )
            if index < self.config.design_loads.max_cases
            or self.get_case_directory(self.run_factory.create_run(scenario, resolution)).finished
        ]
