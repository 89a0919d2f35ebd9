"""Long records made of half sines, whose impulse is 2 / pi * amplitude * duration."""

import numpy as np
import pytest

from standoff.physics.loads import MESH_ERRORS, Histories, extract_loads

TIME = np.concatenate([np.arange(0, 0.1, 1e-4), np.arange(0.1, 2, 2e-3)])


def build_lobe(amplitude, start, duration):
    phase = (TIME - start) / duration
    return np.where((phase > 0) & (phase < 1), amplitude * np.sin(np.pi * phase), 0)


def build_wave(peak, start=0.02):
    """A positive phase of 20 ms, then a suction of 60 ms with 0.75 times its impulse."""
    return build_lobe(peak, start, 0.02) + build_lobe(-peak / 4, start + 0.02, 0.06)


def build_drift(amplitude):
    return amplitude * np.clip((TIME - 0.1) / 0.01, 0, 1) * (1 + 0.2 * np.sin(5 * TIME))


def extract_row(pressure):
    loads = extract_loads(Histories(TIME, pressure[None].astype("f4")))
    assert not loads.faults
    return {name: values[0] for name, values in loads.columns.items()}


@pytest.mark.parametrize("peak", [6e3, 3e4, 3e5])
@pytest.mark.parametrize("drift", [-300, 0, 300])
@pytest.mark.parametrize("secondary_shock", [0, 0.3])
def test_extract_loads_ignores_drift_and_ripple(peak, drift, secondary_shock):
    ripple = build_lobe(200, 0.8, 0.05) + build_lobe(-200, 0.85, 0.05)
    secondary = build_lobe(secondary_shock * peak, 0.07, 0.004)
    loads = extract_row(build_wave(peak) + secondary + build_drift(drift) + ripple)
    assert loads["impulse_pa_s"] == pytest.approx(2 / np.pi * peak * 0.02, rel=1e-3)
    assert loads["arrival_ms"] + loads["duration_ms"] == pytest.approx(40, abs=0.2)
    expected = 2 / np.pi * peak * (0.015 - 0.004 * secondary_shock)
    assert loads["negative_impulse_pa_s"] == pytest.approx(expected, rel=0.04)
    assert loads["negative_duration_ms"] == pytest.approx(60, rel=0.12 if drift < 0 else 0.02)
    assert np.isnan([loads[name] for name in MESH_ERRORS]).all()


@pytest.mark.parametrize("drift", [-300, 0, 300])
def test_extract_loads_counts_late_echo_without_preceding_drift(drift):
    echo = build_lobe(1.5e4, 1, 0.04)
    loads = extract_row(build_wave(3e4) + echo + build_drift(drift))
    assert loads["impulse_pa_s"] == pytest.approx(2 / np.pi * (150 + 600), rel=0.1)
    assert loads["duration_ms"] > 1000


@pytest.mark.parametrize("end_time", [0.045, 0.07, 0.09, 0.098])
def test_extract_loads_record_ending_in_suction_has_empty_negative_phase(end_time):
    loads = extract_row(np.where(end_time > TIME, build_wave(3e4), np.nan))
    assert np.isnan([loads["negative_impulse_pa_s"], loads["negative_duration_ms"]]).all()


def test_extract_loads_friedlander_suction_matches_closed_form():
    phase = np.maximum(TIME - 0.02, 0) / 0.02
    loads = extract_row((TIME >= 0.02) * 5e4 * (1 - phase) * np.exp(-phase))
    assert loads["negative_impulse_pa_s"] == pytest.approx(1000 / np.e, rel=0.02)
