import numpy as np
import pandas as pd
import pytest

from standoff.export.resultants import compute_weights
from standoff.storage import read_dataset


def test_compute_weights_known_pressure_fields_give_analytic_resultants(results):
    dataset = read_dataset(results / "dataset.h5")
    weights = compute_weights(dataset.structure, True, dataset.surface)
    assert weights["(total)"].sum(axis=1)[:3] == pytest.approx([0, 0, -60], abs=1e-9)
    # Unit pressure on the 10 x 5 m back wall, and then a pressure equal to x on all faces of the block.
    on_back = weights["block"] @ (dataset.surface.normals[:, 1] > 0.5)
    assert on_back == pytest.approx([0, -50, 0, 50 * 2.5, 0, 0], abs=1e-9)
    linear = weights["block"] @ dataset.surface.points[:, 0]
    assert linear[[0, 4]] == pytest.approx([-300, -300 * 2.5 + 500], rel=0.05)


def test_export_resultants_impulse_matches_surface_integral(results, run_export, compute_impulse):
    output = run_export(results, "--resultants --scenario heavy --units us -o resultants.csv")
    table = pd.read_csv("resultants.csv")
    assert set(table.part) == {"block", "canopy", "(total)"} and "canopy: base shear" in output
    total = table[table.part == "(total)"]
    np.testing.assert_allclose(
        total.base_shear_kip, np.hypot(total.force_x_kip, total.force_y_kip), atol=1e-5
    )
    # Until the front reaches the back wall, 62 ms after detonation, only the front wall pushes in y.
    early = total[total.time_ms < 61]
    expected = 50 * compute_impulse(np.array([0, 0, 2.5]), np.array([0, -1, 0]), 0.061)
    assert 4.448222 * np.trapezoid(early.force_y_kip, early.time_ms) == pytest.approx(expected, rel=0.05)
