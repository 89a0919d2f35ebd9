import numpy as np
import pytest

from standoff.physics import empirical
from standoff.physics.materials import AIR_PRESSURE, AIR_SOUND_SPEED

Z = np.geomspace(3, 20, 30)


def test_kingery_bulmash_matches_published_values():
    published = {
        empirical.incident_peak: 31.30,
        empirical.reflected_peak: 70.02,
        empirical.incident_impulse: 40.62,
        empirical.reflected_impulse: 83.32,
        empirical.arrival: 8.995,
        empirical.duration: 3.333,
    }
    assert [formula(5) for formula in published] == pytest.approx(list(published.values()), rel=2e-4)


def test_reflection_and_arrival_follow_rankine_hugoniot():
    p, ambient = empirical.incident_peak(Z), AIR_PRESSURE / 1e3
    assert empirical.reflected_peak(Z) == pytest.approx(
        2 * p * (7 * ambient + 4 * p) / (7 * ambient + p), rel=0.03
    )
    speed = 1e3 * 0.001 * Z / (empirical.arrival(Z * 1.001) - empirical.arrival(Z))
    assert speed == pytest.approx(AIR_SOUND_SPEED * np.sqrt(1 + 6 * p / (7 * ambient)), rel=0.03)


@pytest.mark.parametrize(
    ("name", "at_five"), [("sadovsky", 33.2), ("henrych", 32.07), ("brode", 28.1), ("kinney-graham", 29.24)]
)
def test_peak_formula_at_scaled_distance_5_matches_reference(name, at_five):
    assert empirical.get_peak_formula(name)(5) == pytest.approx(at_five, rel=1e-3)


def test_peak_formula_out_of_range_returns_nan():
    assert np.isnan(empirical.get_peak_formula("sadovsky")([0.9, 1, 10, 10.1])).tolist() == [
        True,
        False,
        False,
        True,
    ]
    brode = empirical.get_peak_formula("brode")
    assert brode([brode.z_min, brode.z_max]) == pytest.approx([1000, 10], rel=1e-3)


def test_extrapolate_is_continuous_and_decreasing():
    z = np.geomspace(0.01, 600, 500)
    values, within = empirical.incident_peak.extrapolate(z), (z > 0.06) & (z < 40)
    assert np.array_equal(values[within], empirical.incident_peak(z[within]))
    assert (np.diff(np.log(values)) < 0).all() and (np.diff(np.log(values)) > -0.06).all()


def test_custom_formula_evaluates_inverse_cubic():
    assert empirical.get_peak_formula("custom", (2, 4, 8))(2) == 3


def test_directional_factor_matches_closed_form():
    assert empirical.compute_directional_factor(4, [0, 1020], [1, 0]).tolist() == [1, 1]
    assert empirical.compute_directional_factor(4, AIR_SOUND_SPEED, -1) == pytest.approx(np.exp(-0.149))
    assert empirical.compute_directional_factor(4, AIR_SOUND_SPEED, 1, coefficient=5) == pytest.approx(np.e)
