"""An analytic Kingery-Bulmash solver and a workflow harness, for tests of campaign planning."""

from pathlib import Path

import numpy as np
import pytest

from standoff.campaign import plan, simulation, stages, standalone
from standoff.campaign.results import Results
from standoff.config import load_config
from standoff.design.stages import run_design_round
from standoff.errors import CaseFailed, StandoffError
from standoff.physics import empirical
from standoff.physics.loads import Histories
from standoff.solvers import Cost
from standoff.workflow.controller import Controller

BOX = {"box": {"min": [-3, -2, 0], "max": [3, 2, 3]}}
SETTINGS = {
    "structure": {"parts": [BOX]},
    "probes.count": 10,
    "scenarios.count": 4,
    "solver.surface_points": 20,
    "extraction.recover_peaks": False,
    "mesh_check.resolutions": [0.15, 0.08, 0.04],
    "mesh_check.structure": False,
}
UNCHECKED = {"mesh_check.skip": True, "solver.resolution": 0.05}


class AnalyticSolver:
    """Triangular pulses whose peak and impulse are too low by a fraction equal to the resolution."""

    name = "builtin"

    def __init__(self):
        self.version, self.min_resolution = "1", 0.0
        self.simulated_names, self.diverging_names, self.truncated_probes = [], set(), {}

    def get_identity(self):
        return {"version": self.version}

    def estimate_cost(self, case):
        if case.resolution < self.min_resolution:
            raise StandoffError(f"Scenario {case.scenario.name}: the grid needs too much memory.")
        return Cost(3600.0, 1e9, 2e9)

    def prepare_case(self, case, directory):
        (directory / "fields").touch()

    def prune_case(self, directory):
        (directory / "fields").unlink(missing_ok=True)

    def run_case(self, case, directory, cores=1, progress=None):
        scenario = case.scenario
        self.simulated_names.append(scenario.name)
        if scenario.name in self.diverging_names:
            raise CaseFailed("the run diverged")
        points = np.vstack([probes.points for probes in (case.probes, case.surface) if probes])
        scale = np.cbrt(scenario.mass_kg)
        z = np.linalg.norm(points - scenario.position, axis=1, keepdims=True) / scale
        peak = 1e3 * empirical.incident_peak.extrapolate(z)
        duration = 2 * scale * empirical.incident_impulse.extrapolate(z) / peak
        time = np.concatenate([[0], 0.01 + np.linspace(0, 1.2 * duration.max(), 600)])
        pressure = (1 - case.resolution) * peak * np.maximum(1 - (time - 0.01) / duration, 0)
        time[0], pressure[:, 0] = time[1] - 1e-9, 0
        for point in self.truncated_probes.get(scenario.name, ()):
            pressure[point, 5:] = np.nan
        return Histories(time, pressure.astype(np.float32))


class WorkflowHarness:
    """Executes the controller's steps sequentially, without Snakemake."""

    def __init__(self, solver):
        self.solver, self.results, self.messages = solver, Results(Path("results")), ""

    def create_campaign(self, *changes):
        settings = SETTINGS | {key: value for change in changes for key, value in change.items()}
        return plan.Campaign(load_config(None, settings), self.results)

    def run_campaign(self, *changes, goal="cases"):
        self.solver.simulated_names.clear()
        campaign, lines = self.create_campaign(*changes), []
        controller = Controller(campaign, lines.append)
        controller.acquire_lock()
        try:
            while step := controller.plan_next_step(goal):
                self._execute_step(step)
        finally:
            self.messages = "\n".join(lines)
            controller.release_lock()
        return stages.extract_dataset(campaign)

    def _execute_step(self, step):
        campaign = plan.Campaign.from_directory(self.results.path)
        if step.rule == "evaluate_mesh":
            stages.evaluate_mesh_check(campaign)
        if step.rule == "choose_round":
            stages.select_next_round(campaign, int(step.name.split("-")[-1]))
        if step.rule == "design_round":
            run_design_round(campaign)
        for planned in step.runs:
            run = campaign.find_run(planned.id)
            try:
                simulation.simulate_case(run, campaign.get_case_directory(run), self.solver, campaign.config)
            except CaseFailed:
                continue


@pytest.fixture
def harness(tmp_path, monkeypatch):
    solver = AnalyticSolver()
    for module in (plan, standalone):
        monkeypatch.setattr(module, "create_solver", lambda settings: solver)
    monkeypatch.chdir(tmp_path)
    return WorkflowHarness(solver)


@pytest.fixture
def unchecked():
    return UNCHECKED
