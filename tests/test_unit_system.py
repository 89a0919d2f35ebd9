import numpy as np
import pytest

from standoff.scenarios import Scenario, build_scenario_columns, pack_scenarios, read_scenarios
from standoff.tables import write_table
from standoff.tables.units import compute_conversion_factor
from standoff.unit_system import UnitSystem


@pytest.mark.parametrize(
    ("si_name", "us_name", "us_unit"),
    [
        ("peak_kpa_high", "peak_psi_high", 6.894757),
        ("negative_impulse_pa_s", "negative_impulse_psi_ms", 6.894757),
        ("impulse_mass_kg", "impulse_mass_lb", 0.4535924),
        ("peak_speed_m_s", "peak_speed_ft_s", 0.3048),
        ("distance_m", "distance_ft", 0.3048),
        ("x", "x_ft", 0.3048),
        ("peak_vz", "peak_vz_ft_s", 0.3048),
        ("force_x_kn", "force_x_kip", 4.448222),
        ("moment_y_kn_m", "moment_y_kip_ft", 1.355818),
        ("scaled_distance_m_kg13", "scaled_distance_ft_lb13", 0.3967),
        *(
            (name, name, 1)
            for name in ("arrival_ms_low", "peak_mesh_error", "nx", "azimuth_deg", "utilisation")
        ),
    ],
)
def test_convert_columns_us_matches_published_factors(si_name, us_name, us_unit):
    assert UnitSystem.US.convert_columns({si_name: us_unit}) == {us_name: pytest.approx(1, rel=1e-4)}
    assert UnitSystem.SI.convert_columns({si_name: us_unit}) == {si_name: us_unit}


def test_write_table_us_scenarios_read_back_in_si(tmp_path):
    scenarios = [Scenario("a", 500, (30, -4, 2), (-100, 0, 7))]
    write_table(tmp_path / "us.csv", build_scenario_columns(scenarios), units=UnitSystem.US)
    assert "mass_lb,x_ft" in (tmp_path / "us.csv").read_text()
    actual = np.column_stack(pack_scenarios(read_scenarios(tmp_path / "us.csv")))
    np.testing.assert_allclose(actual, np.column_stack(pack_scenarios(scenarios)))


@pytest.mark.parametrize("header", ["capacity_psi_ms", "Capacity (psi-ms)", "Capacity (psi·ms)"])
def test_compute_conversion_factor_reads_impulse_units(header):
    assert compute_conversion_factor(header, "capacity_pa_s") == pytest.approx(6.894757)
