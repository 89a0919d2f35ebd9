"""Real blastFoam, on meshes coarse enough to take seconds."""

import os
import re
import shutil

import numpy as np
import pytest

from standoff.errors import CaseFailed
from standoff.installation import WORKFLOW_ROOT
from standoff.physics import empirical
from standoff.physics.loads import extract_loads
from standoff.physics.materials import AFTERBURN
from standoff.solvers.blastfoam.probe_files import list_time_directories

pytestmark = pytest.mark.skipif(not shutil.which("blastFoam"), reason="blastFoam is not on PATH")

FREE_AIR = {"structure": None, "ground": False, "position": (0, 0, 0), "points": [(30, 0, 1), (24, 0, 32)]}


@pytest.fixture(scope="module")
def free_air(make_case, tmp_path_factory):
    solver, case = make_case(**FREE_AIR, resolution=0.15)
    case_directory = tmp_path_factory.mktemp("free-air")
    return solver, case, case_directory, solver.run_case(case, case_directory)


def test_run_free_air_matches_kingery_bulmash(free_air):
    loads = extract_loads(free_air[3]).columns
    assert loads["arrival_ms"] == pytest.approx(10 * empirical.arrival([3, 4]), rel=0.1)
    assert loads["impulse_pa_s"] == pytest.approx(10 * empirical.incident_impulse([3, 4]), rel=0.15)


def test_run_with_afterburn_matches_energy_release_rate(free_air):
    log = (free_air[2] / "log.blastFoam").read_text()
    step = r"(?s)^Time = (\S+)(?:(?!^Time).)*?tnt \[.*?Original = (\S+).*?rhoE \[.*?= (\S+).*?= (\S+)"
    time, mass, before, after = np.array(re.findall(step, log, re.MULTILINE), dtype=float).T
    early = (time > 0.002) & (time < 0.03)  # The wave has not reached an outlet.
    expected = AFTERBURN.energy_j_kg * np.minimum(time / AFTERBURN.compute_duration_s(1000), 1)
    assert early.sum() > 5
    # The solver's source term is first order in time: 3% too much on a mesh this coarse.
    assert ((after - before) / mass)[early] == pytest.approx(
        expected[early], abs=0.04 * AFTERBURN.energy_j_kg
    )


def test_run_pruned_finished_case_skips_solver(free_air):
    solver, case, case_directory, first = free_air
    solver.prune_case(case_directory)
    second = solver.run_case(case, case_directory, progress=lambda fraction: pytest.fail("solved again"))
    np.testing.assert_array_equal(second.overpressure_pa, first.overpressure_pa)
    assert not list_time_directories(case_directory)


def write_edited_template(tmp_path, name, old, new):
    text = (WORKFLOW_ROOT / "cases" / "templates" / name).read_text()
    assert old in text
    path = tmp_path / "templates" / name
    path.parent.mkdir(parents=True)
    path.write_text(text.replace(old, new))
    return tmp_path / "templates"


def test_run_truncated_checkpoint_resumes_with_same_loads(make_case, free_air, tmp_path):
    by_clock = "clockTime;\nwriteInterval    {{ checkpoint_seconds }}"
    templates = write_edited_template(tmp_path, "system/controlDict", by_clock, "timeStep;\nwriteInterval 20")
    solver, case = make_case(**FREE_AIR, resolution=0.15, templates=templates)
    case_directory, steps = tmp_path / "case", []

    def kill_in_mid_wave(fraction):
        if fraction > 0.45:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        solver.run_case(case, case_directory, progress=kill_in_mid_wave)
    os.truncate(list_time_directories(case_directory)[-1] / "T", 1500)
    resumed = extract_loads(solver.run_case(case, case_directory, progress=steps.append)).columns
    assert 0.25 < steps[0] < 0.47
    for name in ("peak_kpa", "raw_peak_kpa", "impulse_pa_s"):
        assert resumed[name] == pytest.approx(extract_loads(free_air[3]).columns[name], rel=0.01)


def test_run_source_energy_error_fails_within_20_steps(make_case, tmp_path):
    templates = write_edited_template(
        tmp_path, "constant/phaseProperties", '"Murnaghan", 1)', '"Murnaghan", 1500)'
    )
    solver, case = make_case(**FREE_AIR, templates=templates)
    steps = []
    with pytest.raises(CaseFailed, match=r"energy by \+(9|10)\.\d%"):
        solver.run_case(case, tmp_path / "case", progress=steps.append)
    assert len(steps) < 20


def test_run_moving_surface_burst_conserves_source_totals(make_case, tmp_path):
    solver, case = make_case(position=(-20, 3, 0), velocity=(1020, 0, 0))

    def stop_once_checked(fraction):
        if (tmp_path / "log.sourceErrors").exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        solver.run_case(case, tmp_path, progress=stop_once_checked)
    errors = re.findall(r"(\S+)%", (tmp_path / "log.sourceErrors").read_text())
    assert np.array(errors, dtype=float) == pytest.approx([0, 0, 0], abs=0.2)
