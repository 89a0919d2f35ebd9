"""Synthetic campaigns, processed by the real storage, mesh check, training and validation."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from standoff.campaign.loads import CaseLoads
from standoff.campaign.site import Site
from standoff.cli import main
from standoff.config import load_config
from standoff.design.schedule import build_schedule
from standoff.design.stages import create_searches
from standoff.geometry import Probes
from standoff.physics import empirical
from standoff.physics.loads import LOAD_COLUMNS, Histories
from standoff.prediction import load_campaign_model
from standoff.report import build_report
from standoff.scenarios import Scenario, build_scenario_columns, generate_scenarios
from standoff.storage import Dataset, read_dataset, write_case, write_dataset
from standoff.tables import write_table
from standoff.training import stages
from standoff.verification import mesh_check

SPECIAL_NAMES = ('<b>"x"; $(y)', "=1+1", "</script><img src=x>", "测点 $\\frac$")


def compute_synthetic_loads(scenario, probes, gain=1.0):
    """Shaped (LOAD_COLUMNS, probe): Kingery-Bulmash, increased on surfaces that face the source."""
    offsets, scale = scenario.position - probes.points, np.cbrt(scenario.mass_kg)
    distance = np.linalg.norm(offsets, axis=1)
    z, facing = distance / scale, gain * np.exp(0.7 * (offsets * probes.normals).sum(axis=1) / distance)
    peak, impulse = (
        facing * empirical.incident_peak.extrapolate(z),
        facing * scale * empirical.incident_impulse.extrapolate(z),
    )
    times = scale * empirical.arrival.extrapolate(z), scale * empirical.duration.extrapolate(z)
    return np.array(
        [peak, impulse, *times, 0.9 * peak, -0.2 * peak, 0.02 + 0.2 / z, 0.1 / z, 0.8 * impulse, 3 * times[1]]
    )


def build_mesh_check(config, gain):
    runs = []
    for resolution, loss in ((0.05, 0.8), (0.04, 1.0)):
        for mass, speed in ((200, 0), (2000, 0), (2000, 500)):
            points = np.arange(30.0, 151, 20)[:, None] * [1, 0, 0]
            probes = Probes(tuple("abcdefg"), points, 0 * points)
            scenario = Scenario("check", mass, (0, 0, 0), (speed, 0, 0))
            case = SimpleNamespace(scenario=scenario, probes=probes, resolution=resolution)
            loads = CaseLoads(compute_synthetic_loads(scenario, probes, gain * loss), {}, 2.0)
            runs.append(mesh_check.compare_with_reference(case, loads, config.mesh_check, (2.0, 19.0)))
    return mesh_check.evaluate_mesh_convergence(runs, config, (2.0, 19.0), []).to_json()


def build_campaign(directory, settings, mesh_gain=0.96, missing=0, histories=True):
    config = load_config(None, {"surrogate": {"model": "elm", "folds": 2, "repeats": 1}} | settings)
    site = Site.from_config(config)
    structure, surface = site.structure, site.surface
    probes = replace(site.probes, names=SPECIAL_NAMES + site.probes.names[len(SPECIAL_NAMES) :])
    planned = generate_scenarios(config, structure)
    planned[: len(SPECIAL_NAMES)] = [
        replace(scenario, name=name) for scenario, name in zip(planned, SPECIAL_NAMES, strict=False)
    ]
    write_table(directory / "scenarios.csv", build_scenario_columns(planned))
    scenarios = planned[: len(planned) - missing]
    rng = np.random.default_rng(0)

    def sample_loads(points):
        noise = rng.lognormal(0, 0.02, (len(scenarios), len(LOAD_COLUMNS), len(points)))
        values = noise * [compute_synthetic_loads(scenario, points) for scenario in scenarios]
        return dict(zip(LOAD_COLUMNS, values.transpose(1, 0, 2), strict=True))

    dataset = Dataset(
        scenarios=scenarios,
        probes=probes,
        panels=site.panels,
        structure=structure,
        ground=config.ground,
        centre=(0.0, 0.0, 0.0),
        loads=sample_loads(probes),
        surface=surface,
        surface_loads=sample_loads(surface) if surface else {},
        cost={"core_seconds": np.full(len(scenarios), 30.0)},
        config=config.model_dump(mode="json"),
        solver="builtin",
        solver_version="1",
        mesh_check=build_mesh_check(config, mesh_gain)
        | {"structure": {"skipped": "mesh_check.structure is off"}},
        missing={scenario.name: "diverged near <i>the tank</i>" for scenario in planned[len(scenarios) :]},
    )
    files = [directory / "cases" / f"{case}.h5" for case in range(len(scenarios) * histories)]
    time = np.arange(0, 0.4, 5e-4)
    for case, file in enumerate(files):
        peak, arrival, duration = (
            dataset.loads[key][case, :, None] for key in ("raw_peak_kpa", "arrival_ms", "duration_ms")
        )
        phase = (1e3 * time - arrival) / duration
        pressure = np.where(phase < 0, 0, 1e3 * peak * (1 - phase) * np.exp(-np.abs(phase)))
        write_case(file, Histories(time, np.where(phase > 3, np.nan, pressure)), len(probes), {})
    write_dataset(directory / "dataset.h5", dataset, files or None)
    stages.run_train_stage(directory / "dataset.h5", directory / "model.h5", config.surrogate)
    stages.run_validate_stage(directory / "dataset.h5", directory / "metrics.json", config.surrogate)
    return directory


@pytest.fixture(scope="session")
def special_names():
    """The names of the first scenarios and of the first probes."""
    return SPECIAL_NAMES


@pytest.fixture(scope="session")
def campaign(tmp_path_factory):
    """A campaign that passes the mesh check, with its report."""
    settings = {
        "structure": "default",
        "scenarios.count": 32,
        "probes.count": 24,
        "solver.surface_points": 24,
    }
    directory = build_campaign(tmp_path_factory.mktemp("passed"), settings)
    build_report(directory)
    return directory


@pytest.fixture(scope="session")
def failed_campaign(tmp_path_factory):
    """A free field with a mesh 30% low, few cases, two missing, no histories, and every optional stage."""
    settings = {"scenarios.count": 10, "probes.count": 6, "source.afterburn": False}
    directory = build_campaign(tmp_path_factory.mktemp("failed"), settings, 0.7, missing=2, histories=False)
    rounds = {
        "round": [0, 1],
        "cases": [6, 8],
        "holdout_cases": 2,
        "holdout_mape": [0.2, 0.125],
        "stopped": ["", "budget"],
    }
    write_table(directory / "rounds.csv", rounds)
    scores = dict.fromkeys(("rmse", "r2", "picp", "nmpiw", "train_s", "predict_ms"), 0.9)
    models = {
        "model": ["formula", "elm"],
        "role": ["yardstick", "family"],
        "quantity": "peak_kpa",
        "mape": [0.4, 0.031],
    }
    write_table(directory / "comparison.csv", models | scores)
    grid = {
        "layers": [4, 2],
        "units": [128, 16],
        "activation": "relu",
        "learning_rate": 0.005,
        "mape": [0.117, np.nan],
    }
    write_table(directory / "grid_search.csv", grid)
    build_report(directory)
    return directory


@pytest.fixture(scope="session")
def zone_campaign(tmp_path_factory):
    """A block with four panels, a kerb and a yard, and its design loads."""
    directory = tmp_path_factory.mktemp("zones")
    panels = {"name": ["weak $\\x$<i>", "strong", "side", "roof"], "width": 2, "height": 1}
    panels |= {
        "x": [-3, 3, 5, 0],
        "y": [0, 0, 3, 3],
        "z": [2, 2, 2, 5],
        "capacity_kpa": [50, 5000, 5000, None],
    }
    write_table(directory / "panels.csv", panels)
    zones = [
        {"name": "kerb", "line": [[-10, -15], [10, -20]]},
        {"name": "yard", "polygon": [[20, 0], [30, 0], [30, 10], [20, 10]]},
    ]
    settings = {
        "structure": {
            "parts": [
                {"name": "block", "box": {"min": [-5, 0, 0], "max": [5, 6, 5]}},
                {"box": {"min": [-5, 8, 0], "max": [5, 9, 2]}, "loaded": False},
            ]
        },
        "scenarios": {"count": 24, "mass_kg": [100, 200], "mass_factor": 1.2, "zones": zones},
        "panels.file": str(directory / "panels.csv"),
        "probes.count": 4,
        "solver.surface_points": 0,
    }
    build_campaign(directory, settings, histories=False)
    model, dataset = load_campaign_model(directory / "model.h5"), read_dataset(directory / "dataset.h5")
    write_table(
        directory / "design_loads.csv", build_schedule(model, dataset, create_searches(model, dataset)), 9
    )
    return directory


@pytest.fixture
def copy_campaign(campaign, tmp_path):
    """Copy `campaign`, replacing the given dataset fields."""

    def copy_directory(**changes):
        directory = shutil.copytree(campaign, tmp_path / "copy")
        if changes:
            write_dataset(
                directory / "dataset.h5", replace(read_dataset(directory / "dataset.h5"), **changes)
            )
        return directory

    return copy_directory


@pytest.fixture
def run_command(capsys):
    """Runs `standoff`, and returns its exit status and its output."""

    def run_main(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return exit_info.value.code, "".join(capsys.readouterr())

    return run_main


@pytest.fixture(scope="module")
def browser():
    """Module scope: Playwright's event loop prevents other tests from starting their own."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails the test on any console error or warning. `page.requested_urls` lists the requested URLs."""
    context = browser.new_context(viewport={"width": 1200, "height": 800})
    page, errors = context.new_page(), []
    page.requested_urls, page.errors = [], errors
    page.on("console", lambda message: message.type in ("error", "warning") and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on(
        "request", lambda request: request.url.startswith("data:") or page.requested_urls.append(request.url)
    )
    context.set_default_timeout(60_000)
    yield page
    context.close()
    assert errors == []


@pytest.fixture
def wait_for_frame(page):
    def wait_until_drawn():
        page.wait_for_function("() => viewer.load && viewer.raster && !viewer.frameRequest")

    return wait_until_drawn


@pytest.fixture
def click_probe(page, wait_for_frame):
    """Click a probe on the canvas. The probe must be visible."""

    def click_canvas(index):
        wait_for_frame()
        x, y, _ = page.evaluate(
            "(i) => viewer.visibleProbes.find(({ index }) => index === i).screenPoint", index
        )
        page.locator("canvas").click(position={"x": x, "y": y})

    return click_canvas
