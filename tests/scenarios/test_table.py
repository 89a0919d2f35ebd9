import re
import warnings
from pathlib import Path

import pytest

from standoff.errors import StandoffError, StandoffWarning
from standoff.scenarios import Scenario, read_scenarios

DATA_DIRECTORY = Path(__file__).parent / "data"
STATIONARY = {"mass_kg": [1, 2], "x": 1, "y": 2, "z": 3}


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("velocity-camel-case.csv", Scenario("s1", 1000, (-50, 0, 10), (900, 0, -180))),
        ("spoken-headers.csv", Scenario("near", 1000, (-50, 0, 0))),
        ("windows-1252.csv", Scenario("Südtor", 1000, (-50.5, 0, 0))),
        ("utf-16.txt", Scenario("Südtor", 1000, (-50.5, 0, 0))),
    ],
)
def test_read_scenarios_sample_file_is_exact(file_name, expected):
    assert read_scenarios(DATA_DIRECTORY / file_name) == [expected]


def test_read_scenarios_merged_mass_applies_to_both_rows():
    scenarios = read_scenarios(DATA_DIRECTORY / "merged-cells.xlsx")
    assert [(scenario.name, scenario.mass_kg) for scenario in scenarios] == [
        ("a", 500),
        ("b", 500),
        ("c", 1000),
    ]


def test_read_scenarios_speed_without_direction_raises():
    with pytest.raises(StandoffError, match=r"'ImpactSpeed \(m/s\)' looks like a velocity"):
        read_scenarios(DATA_DIRECTORY / "impact-speed.csv")


@pytest.mark.parametrize(
    ("header", "expected_kg"),
    [
        ("Mass (kg)", 10),
        ("chargeMassKg", 10),
        ("TNT equivalent [kg]", 10),
        ("Mass (kg TNT)", 10),
        ("Charge weight, lb", 4.5359237),
        ("W (lbs)", 4.5359237),
        ("MASS_T", 10_000),
        ("mass in g", 0.01),
    ],
)
def test_read_scenarios_converts_mass(header, expected_kg):
    (scenario,) = read_scenarios({header: 10, "x_m": 1, "y_m": 2, "z_m": 3})
    assert scenario.mass_kg == pytest.approx(expected_kg, rel=1e-12)


@pytest.mark.parametrize(
    ("header", "expected_m_s"),
    [
        *((name, 36) for name in ["vy", "V_y", "v0y", "Uy", "YVELOCITY", "velY", "Initial velocity Y (m/s)"]),
        ("vy (km/h)", 10),
        ("y_speed_kph", 10),
        ("Vy [mph]", 16.09344),
        ("yVelocity (ft/s)", 10.9728),
    ],
)
def test_read_scenarios_converts_velocity_component(header, expected_m_s):
    (scenario,) = read_scenarios({"mass_kg": 1, "x_m": 1, "y_m": 2, "z_m": 3, "vx_m_s": 5, header: 36})
    assert scenario.velocity == pytest.approx((5, expected_m_s, 0))


def test_read_scenarios_converts_position():
    (scenario,) = read_scenarios({"mass_kg": 1, "Source X (ft)": 100, "y_mm": 500, "z": 0})
    assert scenario.position == pytest.approx((30.48, 0.5, 0))


MOTION_HEADERS = [
    *["speed_m_s", "ImpactSpeed", "groundspeed", "impactvelocity", "impactVel", "initvel", "vel0", "Vel."],
    *["v", "V (km/h)", "v0", "v1", "Vmax", "v_impact", "impactV", "peak_vx", "impactvz", "vx2", "|V|"],
    *["u", "w", "Mach", "machnumber", "Ma", "dx/dt", "xdot", "momentum", "Geschwindigkeit"],
    *["vEast", "Vdown", "Vxy", "Vterminal", "Ekin", "kinetic_energy", "nopeus", "rate (km/t)", "c (米/秒)"],
    *["Vitesse", "Скорость", "速度"],
    *["approach (m/s)", "approach_mph", "approachKph", "rate [ft/s]", "descent (km/hr)", "closing, knots"],
    *["rate (m s-1)", "rate (m·s⁻¹)", "rate (ms-1)", "rate (in/s)", "rate (metres per second)", "m/s"],
    *["vx (m/ms)", "vx (furlongs)", "vx_ms", "x (m/s)", "travel_velocity", "level_speed"],
]  # fmt: skip


@pytest.mark.parametrize("header", MOTION_HEADERS)
@pytest.mark.parametrize("convert_case", [str, str.lower, str.upper])
def test_read_scenarios_unread_velocity_raises(header, convert_case):
    name = convert_case(header)
    for velocity in ({}, {"vz": -3}):
        with pytest.raises(StandoffError, match=f"{re.escape(repr(name))} looks like a velocity"):
            read_scenarios({**STATIONARY, **velocity, name: [0, 500]})


def test_read_scenarios_redundant_speed_is_accepted():
    columns = {**STATIONARY, "vx": [0, 3], "vy": [0, 4], "Speed (km/h)": [0, 18], "Mach": 0}
    with pytest.warns(StandoffWarning, match="Speed"):
        assert read_scenarios(columns)[1].velocity == (3, 4, 0)


def test_read_scenarios_unused_numeric_columns_warn_once():
    names = ["level", "travel_time_ms", "machine", "volume", "impulse_pa_s", "time in s", "heavy", "value"]
    with pytest.warns(StandoffWarning) as records:
        scenarios = read_scenarios({**STATIONARY, **dict.fromkeys(names, 7), "note": "gate", "blank": ""})
    assert [str(record.message) for record in records] == [
        f"table: numeric columns that are not used: {', '.join(map(repr, names))}."
    ]
    assert scenarios[0] == Scenario("s1", 1, (1, 2, 3))
    with warnings.catch_warnings(action="error"):
        read_scenarios({**STATIONARY, "scenario": [7, 8], "note": "gate"})


def test_read_scenarios_consistent_columns_use_documented_one():
    scenarios = read_scenarios({"mass_lb": [2.2, 4.4], **STATIONARY, "x_m": 1, "y_m": 2, "z_m": 3})
    assert [scenario.mass_kg for scenario in scenarios] == [1, 2]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"mass_kg": [1, -2]}, "row 2, column 'mass_kg': the mass must be positive"),
        ({"scenario": ["a", "a"]}, "row 2, column 'scenario': 'a' is already used in row 1"),
        ({"vx": [1, None]}, "row 2, column 'vx': the cell is empty"),
        ({"remark": ["", "900 m/s"]}, "'remark' looks like a velocity"),
        ({"speed": "fast"}, "'speed' looks like a velocity"),
        ({"vx": 500, "Vertical velocity": 500}, "'Vertical velocity' looks like a velocity"),
        ({"vx": 1, "xVelocity": 500}, "both give vx"),
        ({"Mass (kg)": 7}, "both give mass_kg"),
        ({"TNT equivalent (kg)": 7}, "both give mass_kg"),
        ({"x_m": 7}, "both give x"),
        ({"mass_kg": None, "mass": 1}, "'mass' does not end in a known unit of mass"),
        ({"mass_kg": None, "Mass (tons)": 1}, r"'Mass \(tons\)' does not end in a known unit"),
        ({"mass_kg": None, "Vehicle mass (kg)": 1}, "has no column 'mass_kg'"),
        ({"x": None, "x'": 1}, "has no column 'x'"),
        ({"x": None, "x (kg)": 1}, "known unit of length"),
        ({"x": None, "x (mm)": 1}, r"'y' states no unit, and 'x \(mm\)'"),
        ({"mass_kg": None, "mass_lb": 1}, "'x' states no unit, and 'mass_lb'"),
        ({"vx (km/h)": 1, "vy": 1}, "'vy' states no unit"),
    ],
)
def test_read_scenarios_invalid_table_raises(columns, message):
    with pytest.raises(StandoffError, match=message):
        read_scenarios(
            {name: values for name, values in (STATIONARY | columns).items() if values is not None}
        )


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        *(("速度", encoding) for encoding in ("gbk", "big5", "cp932")),
        ("속도", "cp949"),
        ("Начальная скорость", "cp1251"),
        ("Подлёт, м/с", "cp1251"),  # noqa: RUF001
        ("Prędkość", "cp1250"),
        ("Ταχύτητα", "cp1253"),
        ("Hız", "cp1254"),  # noqa: RUF001
    ],
)
def test_read_scenarios_velocity_in_other_code_page_raises(tmp_path, header, encoding):
    for file_encoding in encoding, "utf-8":
        (tmp_path / "a.csv").write_text(f"mass_kg;x;y;z;{header}\n100;1;2;3;900\n", file_encoding)
        with pytest.raises(StandoffError, match="looks like a velocity"):
            read_scenarios(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",,,,Velocity,,\nmass_kg,x,y,z,east,north,up\n100,1,2,3,0,900,0", "'north' looks like a velocity"),
        ("mass_kg,x,y,z,Velocity,,\n100,1,2,3,0,900,0", "'column 6' looks like a velocity"),
        ("All at 900 m/s\nmass_kg,x,y,z\n100,1,2,3", "title 'All at 900 m/s' looks like a velocity"),
        ("mass_kg,x,y,z,note\n100,1,2,3,moving at 900 m/s", "'note' looks like a velocity"),
        ('mass_kg,x,y,z,note\n100,1,2,3,"(900, 0, 0) m/s"', "'note' looks like a velocity"),
        ("mass_kg,x,y,z,-vz\n100,1,2,3,900", "'-vz' looks like a velocity"),
        ("mass_kg,x,y,z,Length unit\n100,1,2,3,ft", "'x' states no unit, and 'Length unit'"),
        (",ft,ft,ft\nmass_kg,x,y,z\n100,1,2,3", "'x' states no unit"),
        ("Coordinates: mm\nmass_kg,x,y,z\n100,1,2,3", "'x' states no unit"),
        ("Dimensions in centimetres\nmass_kg,x,y,z\n100,1,2,3", "'x' states no unit"),
    ],
)
def test_read_scenarios_velocity_or_unit_outside_header_raises(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(StandoffError, match=message):
        read_scenarios(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "title", ["Depot v2", "Hall with 2 pumps", "300 mm wall, 5 km north", "Static cases, velocity 0 m/s"]
)
def test_read_scenarios_unrelated_title_and_si_units_are_accepted(tmp_path, title):
    (tmp_path / "a.csv").write_text(f"{title}\nmass_kg,x,y,z,units,Größe\n100,1,2,3,m,groß", "cp1252")
    assert read_scenarios(tmp_path / "a.csv") == [Scenario("s1", 100, (1, 2, 3))]
