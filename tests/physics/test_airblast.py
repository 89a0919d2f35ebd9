import re

import numpy as np
import pytest

from standoff.cli import main
from standoff.errors import StandoffError, StandoffWarning
from standoff.physics.airblast import airblast

LOADS = ["incident_peak_kpa", "incident_impulse_pa_s", "reflected_peak_kpa", "reflected_impulse_pa_s"]


def read_printed_values(capsys, arguments):
    with pytest.raises(SystemExit, match="0"):
        main(["airblast", *arguments.split()])
    rows = re.findall(r"(?m)^  (\D+?) +([\d,.]+) (\S+)$", capsys.readouterr().out)
    return {label: (float(value.replace(",", "")), symbol) for label, value, symbol in rows}


def test_airblast_at_scaled_distance_5_matches_published_values():
    surface = airblast(1000, 50).loc[0, ["incident_peak_kpa", "incident_impulse_pa_s", "arrival_ms"]]
    assert surface.tolist() == pytest.approx([43.23, 593.1, 82.42], rel=2e-4)
    free_air = airblast(1000, 50, free_air=True).iloc[0, 2:]
    assert free_air.tolist() == pytest.approx([5, 31.30, 406.2, 70.02, 833.2, 89.95, 33.33], rel=2e-4)


def test_airblast_surface_burst_approximates_free_air_burst_of_1_8_times_the_mass():
    distances = np.geomspace(28, 300, 40)
    expected = airblast(1800, distances, free_air=True)[LOADS]
    np.testing.assert_allclose(airblast(1000, distances)[LOADS], expected, rtol=0.13)


def test_airblast_free_air_below_duration_fit_warns_and_keeps_peaks():
    with pytest.warns(StandoffWarning, match="duration_ms has no free-air fit"):
        row = airblast(1, 1, free_air=True).iloc[0]
    assert np.isnan(row.duration_ms) and np.isfinite(row[LOADS]).all()


@pytest.mark.parametrize(
    ("mass", "distance", "cause"),
    [
        (0, 10, "mass_kg must be positive"),
        (10, np.nan, "distance_m must be positive"),
        ("heavy", 10, "must be a number"),
        ([1, 2], [3, 4, 5], "mass_kg has 2 values"),
        (1, 41, "scaled distance of 41"),
        (1000, 1, "scaled distance of 0.1"),
    ],
)
def test_airblast_invalid_input_reports_cause(mass, distance, cause):
    with pytest.raises(StandoffError, match=cause):
        airblast(mass, distance)


def test_airblast_command_us_units_reads_pounds_and_feet(capsys):
    si = read_printed_values(capsys, "--mass 453.59237 --distance 30.48")
    us = read_printed_values(capsys, "--mass 1000 --distance 100 --units us")
    assert us["Scaled distance"] == (10, "ft/lb^(1/3)")
    assert us["Arrival time"] == si["Arrival time"]
    assert us["Reflected peak"] == (pytest.approx(si["Reflected peak"][0] / 6.894757, rel=1e-3), "psi")
    assert us["Incident impulse"] == (pytest.approx(si["Incident impulse"][0] / 6.894757, rel=1e-3), "psi·ms")
