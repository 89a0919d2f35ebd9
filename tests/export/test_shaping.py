import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d

from standoff.export.shaping import Curve, close_curve, shape_history

TIME_S = np.linspace(0, 0.2, 8001)


def compute_friedlander(peak_pa, arrival_s, duration_s, decay):
    phase = np.maximum(TIME_S - arrival_s, 0) / duration_s
    return np.where(arrival_s > TIME_S, 0, peak_pa * (1 - phase) * np.exp(-decay * phase))


def compute_running_impulse(curve):
    """Integrate on a fine grid, independently of the curve's own points."""
    time = np.union1d(TIME_S, curve.time_s)
    return cumulative_trapezoid(np.interp(time, *curve), time)


def compute_max_response(pressure, period_s):
    """Return the largest displacement of an undamped oscillator of unit stiffness, by Duhamel's integral."""
    rate = 2 * np.pi / period_s
    integral = cumulative_trapezoid(pressure * np.exp(-1j * rate * TIME_S), TIME_S, initial=0)
    return np.abs(rate * (np.exp(1j * rate * TIME_S) * integral).imag).max()


@pytest.mark.parametrize("seed", range(25))
def test_shape_history_random_pulses_reach_peak_and_keep_impulse(seed):
    rng = np.random.default_rng(seed)
    pulses = rng.uniform([1e4, 0.01, 0.005, 1], [1e6, 0.04, 0.015, 3], (rng.integers(1, 4), 4))
    history = Curve(TIME_S, gaussian_filter1d(sum(compute_friedlander(*pulse) for pulse in pulses), 12))
    margin = rng.uniform(1, 2)
    peak = margin * rng.uniform(0.95, 1.35) * history.pressure_pa.max()
    impulse = margin * compute_running_impulse(history).max()
    curve = close_curve(shape_history(history, peak, impulse, margin))
    assert curve.pressure_pa.max() == pytest.approx(peak)
    assert compute_running_impulse(curve).max() == pytest.approx(impulse, rel=1e-3)
    assert curve.pressure_pa.min() == pytest.approx(margin * history.pressure_pa.min())
    assert curve.time_s[curve.pressure_pa.argmax()] == pytest.approx(TIME_S[history.pressure_pa.argmax()])
    assert (np.diff(curve.time_s.astype(np.float32)) > 0).all() and len(curve.time_s) < len(TIME_S) / 20
    assert (curve.time_s[0], *curve.pressure_pa[[0, -2, -1]]) == (0, 0, 0, 0)


@pytest.mark.parametrize("period_s", [0.01, 0.03, 0.1, 0.3])
def test_shape_history_smeared_front_gives_response_of_exact_pulse(period_s):
    exact = compute_friedlander(3e5, 0.02, 0.012, 2)
    smeared = gaussian_filter1d(exact, 16)
    assert smeared.max() < 0.83 * exact.max()
    curve = shape_history(Curve(TIME_S, smeared), 3e5, compute_running_impulse(Curve(TIME_S, exact)).max())
    ratio = compute_max_response(np.interp(TIME_S, *curve), period_s) / compute_max_response(exact, period_s)
    assert 0.97 < ratio < 1.1


@pytest.mark.parametrize("impulse_factor", [0.01, 10])
def test_shape_history_unreachable_targets_are_exceeded(impulse_factor):
    history = Curve(TIME_S, compute_friedlander(1e5, 0.02, 0.01, 1))
    impulse = impulse_factor * compute_running_impulse(history).max()
    curve = shape_history(history, 1e5, impulse)
    assert curve.pressure_pa.max() >= 1e5 and compute_running_impulse(curve).max() >= 0.999 * impulse
