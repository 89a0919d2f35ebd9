import numpy as np

import standoff
from standoff.storage import read_dataset


def test_trained_model_has_each_points_own_mesh_error(campaign):
    model, dataset = standoff.load(campaign / "model.h5"), read_dataset(campaign / "dataset.h5")
    probe_count = len(dataset.probes)
    for rows, points, loads in (
        (slice(probe_count), dataset.probes.points, dataset.loads),
        (slice(probe_count, None), dataset.surface.points, dataset.surface_loads),
    ):
        indices = np.linalg.norm(model.site.points[rows, None] - points, axis=2).argmin(axis=1)
        expected = np.sort(loads["peak_mesh_error"], axis=0)[-2, indices]  # The 95th percentile of 32 cases.
        np.testing.assert_allclose(model.mesh_error[rows, 0], expected, rtol=1e-6)


def test_report_states_included_mesh_error(campaign):
    assert "The intervals include the mesh error: " in (campaign / "report.html").read_text()
