import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from standoff.physics.loads import QUANTITIES, Histories, extract_loads

TIME = np.arange(0, 0.12, 1e-5)
CELL_S = 5e-4


def friedlander(peak, arrival, duration=0.02, decay=1.0):
    phase = np.maximum(TIME - arrival, 0) / duration
    return (arrival <= TIME) * peak * (1 - phase) * np.exp(-decay * phase)


def captured(*rows):
    """Smeared as a solver smears a shock, and sampled as it samples."""
    smeared = gaussian_filter1d(np.array(rows), 0.65 * CELL_S / 1e-5, axis=1)
    return Histories(TIME[::30], smeared[:, ::30].astype("f4"), np.full(len(rows), CELL_S))


def test_extract_loads_friedlander_wave_matches_closed_form():
    found = extract_loads(Histories(TIME, friedlander(5e4, 0.02)[None].astype("f4"))).columns
    exact = {
        "peak_kpa": 50,
        "impulse_pa_s": 1000 / np.e,
        "arrival_ms": 20,
        "duration_ms": 20,
        "min_kpa": -50 / np.e**2,
    }
    assert {key: found[key][0] for key in exact} == pytest.approx(exact, rel=2e-3)


def test_extract_loads_recovers_clipped_peaks():
    random = np.random.default_rng(3)
    peaks, arrivals = 10 ** random.uniform(3, 5.3, 200), random.uniform(0.01, 0.03, 200)
    shapes = zip(peaks, arrivals, random.uniform(0.012, 0.03, 200), random.uniform(0.6, 2, 200), strict=True)
    histories = captured(*(friedlander(*shape) for shape in shapes))
    found = extract_loads(histories).columns
    assert np.median(found["raw_peak_kpa"] * 1e3 / peaks) < 0.95
    assert found["peak_kpa"] * 1e3 == pytest.approx(peaks, rel=0.05)
    assert found["arrival_ms"] == pytest.approx(arrivals * 1e3, abs=0.15)
    assert np.array_equal(
        extract_loads(histories, recover_peaks=False).columns["peak_kpa"], found["raw_peak_kpa"]
    )


def test_extract_loads_does_not_raise_the_end_of_a_plateau():
    """A column's face holds the reflected pressure until the relief wave arrives from its edges."""
    age = (TIME - 0.02) / CELL_S
    pressure = friedlander(1e5, 0.02, duration=0.06) * np.interp(age, (0, 6.5, 11), (0.97, 1.05, 0.6))
    assert extract_loads(captured(pressure)).columns["peak_kpa"] == pytest.approx([97], rel=0.07)


def test_extract_loads_includes_later_reflection_in_peak_and_impulse():
    both = friedlander(3e4, 0.02) + friedlander(5e4, 0.045)
    found = extract_loads(captured(both)).columns
    assert found["peak_kpa"] == pytest.approx(both.max() / 1e3, rel=0.02)
    assert found["impulse_pa_s"] == pytest.approx(both.cumsum().max() * 1e-5, rel=0.01)
    assert found["arrival_ms"] == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize("width", [0.004, 0.008])
@pytest.mark.parametrize("has_cell_crossing_time", [True, False])
def test_extract_loads_smooth_pulse_has_small_peak_correction(width, has_cell_crossing_time):
    histories = captured(2e4 * np.exp(-(((TIME - 0.05) / width) ** 2)))
    found = extract_loads(
        histories if has_cell_crossing_time else Histories(histories.time_s, histories.overpressure_pa)
    )
    assert 19.8 < found.columns["peak_kpa"][0] < 21.4


@pytest.mark.parametrize(
    ("corrupt_record", "cause"),
    [
        (lambda p: np.where(TIME < 0.03, p, np.nan), "has not passed"),
        (lambda p: np.where(TIME < 0.0601, p + friedlander(4e4, 0.06), np.nan), "has not passed"),
        (lambda p: 0 * p, "has not arrived"),
        (lambda p: np.nan * p, "has not arrived"),
        (lambda p: np.where(TIME < 0.05, p, -101325), "diverged"),
        (lambda p: np.where(TIME < 0.05, p, np.inf), "diverged"),
        (lambda p: np.where(abs(TIME - 0.05) < 1e-3, np.nan, p), "diverged"),
    ],
)
def test_extract_loads_invalid_record_gives_nan_and_fault(corrupt_record, cause):
    wave = friedlander(5e4, 0.02)
    found = extract_loads(Histories(TIME, np.array([wave, corrupt_record(wave)], "f4")))
    assert list(found.faults) == [1]
    assert cause in found.faults[1]
    assert all(np.isfinite(found.columns[name][0]) for name in QUANTITIES)
    assert all(np.isnan(column[1]) for column in found.columns.values())


def test_extract_loads_record_ending_before_minimum_has_nan_suction():
    wave = np.where(TIME < 0.05, friedlander(5e4, 0.02), np.nan)
    found = extract_loads(Histories(TIME, wave[None].astype("f4")))
    assert not found.faults
    assert np.isnan(found.columns["min_kpa"][0])
