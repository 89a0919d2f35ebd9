"""A small site with analytic histories, stored and extracted by the real code."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from standoff.campaign.site import Site
from standoff.cli import main
from standoff.config import load_config
from standoff.physics.loads import Histories, extract_loads
from standoff.scenarios import Scenario
from standoff.storage import Dataset, write_case, write_dataset
from standoff.tables import write_table

PARTS = [
    {"name": "block", "box": {"min": [-5, 0, 0], "max": [5, 6, 5]}},
    {"name": "canopy", "box": {"min": [-4, -2, 3.6], "max": [4, 0, 3.9]}},
]
SCENARIOS = [
    Scenario("near", 100, (-2, -9, 0)),
    Scenario("heavy", 900, (3, -25, 0)),
    Scenario("mild", 50, (0, -30, 0)),
]
TIME_S = np.arange(0, 0.3, 1e-4)


def compute_histories(scenario, points, normals):
    """Smeared Friedlander pulses that weaken with distance and with the angle of incidence."""
    offsets, scale = scenario.position - points, np.cbrt(scenario.mass_kg)
    distance = np.linalg.norm(offsets, axis=1, keepdims=True)
    peak = 3e5 * (scale / distance) ** 1.5 * np.exp(np.vecdot(offsets, normals)[:, None] / distance)
    phase = (TIME_S - distance / 500) / (2e-3 * scale)
    pressure = np.where(phase < 0, 0, peak * (1 - phase) * np.exp(-1.5 * np.abs(phase)))
    return Histories(TIME_S, gaussian_filter1d(pressure, 2).astype(np.float32))


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """A results directory without design loads."""
    directory = tmp_path_factory.mktemp("results")
    (directory / "panels.csv").write_text("name,x,y,z,width,height\nwindow,0,0,2,2,1.5\n")
    settings = {"structure": {"parts": PARTS}, "probes.count": 6, "solver.surface_points": 200}
    config = load_config(None, settings | {"panels.file": str(directory / "panels.csv")})
    site = Site.from_config(config)
    points, normals = (
        np.vstack([getattr(site.probes, key), getattr(site.surface, key)]) for key in ("points", "normals")
    )
    paths, loads, count = [], [], len(site.probes)
    for scenario in SCENARIOS:
        histories = compute_histories(scenario, points, normals)
        loads.append(extract_loads(histories).columns | {"peak_mesh_error": 0.1 + 0 * points[:, 0]})
        paths.append(directory / "cases" / scenario.name / "result.h5")
        write_case(paths[-1], histories, count, {})
    names = [scenario.name for scenario in SCENARIOS]
    write_table(
        directory / "cases.csv",
        {"scenario": names, "role": "case", "folder": [f"cases/{name}" for name in names]},
    )
    columns = {name: np.array([case[name] for case in loads]) for name in loads[0]}
    dataset = Dataset(
        scenarios=SCENARIOS,
        probes=site.probes,
        panels=site.panels,
        structure=site.structure,
        ground=True,
        centre=(0.0, 0.0, 0.0),
        loads={name: values[:, :count] for name, values in columns.items()},
        surface=site.surface,
        surface_loads={name: values[:, count:] for name, values in columns.items()},
        config=config.model_dump(mode="json"),
    )
    write_dataset(directory / "dataset.h5", dataset, paths)
    return directory


@pytest.fixture
def run_export(capsys, tmp_path, monkeypatch):
    """Runs `standoff export` in tmp_path, asserts its exit status, and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run_main(source, arguments, expected_status=0):
        with pytest.raises(SystemExit) as exit_info:
            main(["export", str(source), *arguments.split()])
        output = "".join(capsys.readouterr())
        assert exit_info.value.code == expected_status, output
        return output

    return run_main


@pytest.fixture
def compute_impulse():
    """Returns the analytic impulse of the scenario `heavy` at one point."""

    def integrate_history(point, normal, end_s=np.inf):
        pressure = compute_histories(SCENARIOS[1], point[None], normal[None]).overpressure_pa[0]
        return np.trapezoid(pressure.clip(0) * (end_s > TIME_S), TIME_S)

    return integrate_history
