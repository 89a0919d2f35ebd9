import numpy as np
import pytest

from standoff.config import load_config
from standoff.geometry import Probes
from standoff.verification.mesh_runs import MeshStudy, clip_to_evaluated_range


def compute_scaled_distances(distance_m):
    """Return the judged range and the probes' scaled distances, without the paper's integer ones."""
    config = load_config(None, {"scenarios.mass_kg": 1000, "scenarios.distance_m": distance_m})
    study = MeshStudy(config, Probes(("a",), np.zeros((1, 3)), np.zeros((1, 3))), (0, 0, 0), [])
    z = (np.linalg.norm(study.create_static_cases(0.04)[0].points, axis=1) / 10).round(4)
    return clip_to_evaluated_range(study.campaign_range), z[z % 1 > 0]


def test_mesh_study_near_campaign_is_evaluated_from_scaled_distance_1():
    evaluated_range, z = compute_scaled_distances([6, 100])
    assert evaluated_range == (1, 10.5)
    assert np.diff(np.log([1, *z[(z > 1) & (z < 3)], 3])).max() < np.log(1.5)


@pytest.mark.parametrize("near", [2, 3, 4])
def test_mesh_study_far_campaign_gets_no_near_field_probes(near):
    evaluated_range, z = compute_scaled_distances([10 * near + 1, 100])
    assert evaluated_range == (near, 10.5)
    assert z == pytest.approx(np.geomspace(max(near, 3), 10.5, 6)[1:], abs=1e-3)
