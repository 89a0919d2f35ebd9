import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from standoff.physics.averaging import average_histories
from standoff.physics.loads import Histories, extract_loads

TIME_S, CROSSING_S, POINT_COUNT = np.arange(0, 0.15, 2e-5), 3e-4, 34


def compute_pulses(transit_s, count):
    """Return exact Friedlander pulses at `count` points that a front crosses in `transit_s`."""
    phase = (TIME_S - 0.01 - transit_s * (np.arange(count)[:, None] + 0.5) / count) / 0.01
    return np.where(phase < 0, 0, 2e5 * (1 - phase) * np.exp(-2 * np.abs(phase)))


def capture_pulses(pulses):
    """Smear the fronts as a solver does, over about 1.7 cell-crossing times."""
    count = len(pulses)
    smeared = gaussian_filter1d(pulses, 0.5 * CROSSING_S / 2e-5).astype(np.float32)
    return Histories(TIME_S, smeared, np.full(count, CROSSING_S), np.full(count, 0.1), np.full(count, 0.05))


def compute_panel_loads(histories):
    return extract_loads(average_histories(histories, 0, np.array([POINT_COUNT])))


@pytest.mark.parametrize("transit_ms", [0, 0.3, 0.7, 1.5, 3, 6, 15])
def test_average_histories_oblique_front_recovers_exact_mean(transit_ms):
    exact = compute_pulses(transit_ms / 1e3, 600).mean(axis=0)
    loads = compute_panel_loads(capture_pulses(compute_pulses(transit_ms / 1e3, POINT_COUNT))).columns
    assert 0.98 < 1e3 * loads["peak_kpa"][0] / exact.max() < 1.05
    assert loads["impulse_pa_s"][0] == pytest.approx(2e-5 * exact.cumsum().max(), rel=0.005)
    assert loads["min_kpa"][0] == pytest.approx(exact.min() / 1e3, rel=0.01)
    assert (loads["peak_mesh_error"][0], loads["impulse_mesh_error"][0]) == pytest.approx((0.1, 0.05))


def test_average_histories_small_panel_matches_point_and_keeps_other_rows():
    scales = np.array([[3], *[[1]] * POINT_COUNT, *[[2]] * POINT_COUNT, [4]])
    histories = capture_pulses(scales * compute_pulses(0, 1))
    averaged = extract_loads(average_histories(histories, 1, np.array([POINT_COUNT] * 2))).columns
    for name, values in extract_loads(histories).columns.items():
        np.testing.assert_allclose(averaged[name], values[[0, 1, -2, -1]], rtol=1e-5)
    assert (averaged["peak_kpa"] > 1.08 * averaged["raw_peak_kpa"]).all()


@pytest.mark.parametrize(("value", "cause"), [(-2e5, "diverged"), (np.nan, "has not passed")])
def test_average_histories_one_faulty_point_gives_panel_fault(value, cause):
    histories = capture_pulses(compute_pulses(0, POINT_COUNT))
    histories.overpressure_pa[5, 600:] = value
    assert cause in compute_panel_loads(histories).faults[0]
