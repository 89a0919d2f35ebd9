from pathlib import Path

import numpy as np
import pytest

from standoff.campaign.standalone import simulate
from standoff.cli import main
from standoff.config import load_config
from standoff.errors import StandoffError
from standoff.physics import empirical
from standoff.tables import read_table

SHELL_METACHARACTER_NAME = '<b>"x"; $(y)'
CONFIG = "probes: {file: probes.csv}\nsolver: {resolution: 0.05}\nextraction: {recover_peaks: false}\n"


def run_command(*arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(arguments)
    return exit_info.value.code


@pytest.fixture
def inputs(harness):
    Path("site.yaml").write_text(CONFIG)
    Path("probes.csv").write_text("name,x,y,z\nnear,50,0,1\nfar,80,0,1\n")
    Path("shots.csv").write_text('scenario,mass_kg,x,y,z\n"<b>""x""; $(y)",1000,0,0,1\nsmall,200,0,0,1\n')
    return "simulate", "site.yaml", "shots.csv", "-o", "loads.csv"


def test_simulate_command_writes_one_row_per_scenario_and_probe(inputs):
    assert run_command(*inputs) == 0
    table = read_table("loads.csv")
    assert list(table.names[:6]) == ["scenario", "probe", "x", "y", "z", "peak_kpa"]
    assert list(table.get_texts("scenario")) == [
        SHELL_METACHARACTER_NAME,
        SHELL_METACHARACTER_NAME,
        "small",
        "small",
    ]
    assert table.get_numbers("peak_kpa")[0] == pytest.approx(0.95 * 31.30, rel=1e-3)
    assert not Path("loads.csv.work").exists()


def test_simulate_command_failed_scenario_is_nan_then_resumes(harness, inputs, capsys):
    harness.solver.diverging_names = {"small"}
    assert run_command(*inputs) == 1
    assert "scenario small: the run diverged" in capsys.readouterr().err
    assert np.isnan(read_table("loads.csv").get_numbers("peak_kpa", allow_empty=True)).tolist() == [
        0,
        0,
        1,
        1,
    ]
    harness.solver.diverging_names = set()
    assert run_command(*inputs) == 0
    assert harness.solver.simulated_names == [SHELL_METACHARACTER_NAME, "small", "small"]


@pytest.mark.parametrize("output", ["shots.csv", "loads.xlsx"])
def test_simulate_command_invalid_output_runs_no_case(harness, inputs, output):
    assert run_command(*inputs[:-1], output) == 1
    assert harness.solver.simulated_names == []


def test_gauges_command_matches_solver_without_simulation(harness, unchecked, capsys):
    dataset = harness.run_campaign(unchecked, {"solver.surface_points": 150})
    points = np.array([[-3, 0.3, 1.1], [1.2, 0.4, 3], [0.7, 2, 2.2]])
    Path("new.csv").write_text("x,y,z\n" + "\n".join(",".join(map(str, point)) for point in points))
    assert run_command("gauges", "results/dataset.h5", "new.csv", "-o", "new-loads.csv") == 0
    z = [np.linalg.norm(points - s.position, axis=1) / np.cbrt(s.mass_kg) for s in dataset.scenarios]
    expected = 0.95 * empirical.incident_peak(np.ravel(z))
    assert read_table("new-loads.csv").get_numbers("peak_kpa") == pytest.approx(expected, rel=0.02)
    Path("new.csv").write_text("name,x,y,z\nmast,0,0,9\n")
    assert run_command("gauges", "results/dataset.h5", "new.csv", "-o", "new-loads.csv") == 1
    assert "Gauge mast is not on the structure's surface" in capsys.readouterr().err


def test_init_existing_files_are_not_overwritten(tmp_path, capsys):
    assert run_command("init", str(tmp_path), "--preset", "workstation") == 0
    config = tmp_path / "config/config.yaml"
    assert "name: workstation" in config.read_text()
    config.write_text("name: mine\n")
    assert run_command("init", str(tmp_path)) == 1
    assert config.read_text() == "name: mine\n"
    assert run_command("init", str(tmp_path / "new"), "--preset", "fast") == 1
    assert "config, paper, quick, workstation" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["run", "status"])
def test_command_outside_campaign_prints_one_error(harness, command, capsys):
    assert run_command(command) == 1
    assert "campaign" in capsys.readouterr().err


def test_simulate_function_returns_loads_and_histories(harness, inputs):
    scenarios = {"scenario": ["a"], "mass_kg": [1000], "x": [0], "y": [0], "z": [1]}
    loads, histories = simulate(load_config("site.yaml"), scenarios, histories=True)
    assert loads["probe"].tolist() == ["near", "far"]
    assert loads["peak_kpa"][0] == pytest.approx(0.95 * 31.30, rel=1e-3)
    assert histories["a"].overpressure_pa.max(axis=1) / 1e3 == pytest.approx(loads["peak_kpa"].to_numpy())
    harness.solver.diverging_names = {"small"}
    with pytest.raises(StandoffError, match="scenario small: the run diverged"):
        simulate("site.yaml", "shots.csv")
