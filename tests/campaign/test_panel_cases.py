from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from standoff.cli import main
from standoff.errors import StandoffError
from standoff.physics import empirical
from standoff.storage import read_dataset, read_histories

PANELS = "name,x,y,z,width,height,capacity_kpa\nroof,0,0,3,5,3,100\n"


def compute_mean_peak(scenario):
    """Average the analytic solver's peaks, which are simultaneous, on a fine grid over the roof panel."""
    x, y = np.meshgrid(np.arange(-2.49, 2.5, 0.02), np.arange(-1.49, 1.5, 0.02))
    distances = np.linalg.norm(np.stack([x, y, 3 + 0 * x], axis=-1) - scenario[1:], axis=-1)
    return 0.95 * empirical.incident_peak(distances / np.cbrt(scenario[0])).mean()


def test_campaign_stores_panel_means_and_reruns_only_for_geometry(harness, unchecked):
    path, settings = Path("panels.csv"), unchecked | {"panels.file": "panels.csv"}
    path.write_text(PANELS)
    harness.run_campaign(settings)
    dataset = read_dataset("results/dataset.h5")
    assert (dataset.probes.names[10:], dataset.panel_indices.tolist()) == (("roof",), [10])
    expected = [compute_mean_peak((case.mass_kg, *case.position)) for case in dataset.scenarios]
    np.testing.assert_allclose(dataset.loads["peak_kpa"][:, 10], expected, rtol=1e-3)
    assert len(read_histories("results/dataset.h5", 0).overpressure_pa) == 11
    assert dataset.surface_loads["peak_kpa"].shape == (4, 20)

    path.write_text(PANELS.replace("100", "120").replace("roof", "top"))
    assert harness.run_campaign(settings).panels.capacities[0, 0] == 120
    assert not harness.solver.simulated_names
    path.write_text(PANELS.replace(",5,", ",4,"))
    harness.run_campaign(settings)
    assert len(harness.solver.simulated_names) == 4
    path.write_text(PANELS.replace("roof", "p1"))
    with pytest.raises(StandoffError, match="has the name of a probe"):
        harness.run_campaign(settings)


def test_simulate_command_writes_panel_loads_and_histories_in_us_units(harness):
    Path("panels.csv").write_text(PANELS)
    Path("site.yaml").write_text(
        "structure: {parts: [{name: hut, box: {min: [-3, -2, 0], max: [3, 2, 3]}}]}\nprobes: {count: 2}\n"
        "panels: {file: panels.csv}\nsolver: {resolution: 0.05}\nextraction: {recover_peaks: false}\n"
    )
    Path("shots.csv").write_text("mass_kg,x,y,z\n20,8,1,0\n")
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "simulate",
                "site.yaml",
                "shots.csv",
                "-o",
                "loads.csv",
                "--histories",
                "curves.csv",
                "--units",
                "us",
            ]
        )
    row, curves = pd.read_csv("loads.csv").iloc[-1], pd.read_csv("curves.csv")
    assert (row.probe, row.part, row.z_ft) == ("roof", "hut", pytest.approx(9.84252))
    assert 6.894757 * row.peak_psi == pytest.approx(compute_mean_peak((20, 8, 1, 0)), rel=2e-3)
    assert curves[curves.probe == "roof"].overpressure_psi.max() == pytest.approx(row.peak_psi, rel=1e-5)
