"""Display names, units and number formats."""

import math

import numpy as np

from standoff.unit_system import UnitSystem

type Scalar = float | np.floating

QUANTITY_NAMES = {
    "peak_kpa": ("Peak overpressure", "kPa"),
    "impulse_pa_s": ("Impulse", "Pa·s"),
    "arrival_ms": ("Arrival time", "ms"),
    "duration_ms": ("Duration", "ms"),
}
PARAMETER_NAMES = {
    "mass_kg": ("Mass, TNT equivalent", "kg"),
    "distance_m": ("Distance", "m"),
    "speed_m_s": ("Speed", "m/s"),
    "elevation_deg": ("Elevation", "°"),
    "azimuth_deg": ("Azimuth", "°"),
}
ZONE_PARAMETER_NAMES = {
    "mass_kg": PARAMETER_NAMES["mass_kg"],
    "x": ("x", "m"),
    "y": ("y", "m"),
    "z": ("Height", "m"),
    "speed_m_s": PARAMETER_NAMES["speed_m_s"],
}
MISSING_VALUE = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"


def format_label(key: str, units: UnitSystem = UnitSystem.SI, title: str = "") -> str:
    """Return `title`, or else the display name of the column `key`, followed by its unit."""
    title = title or (QUANTITY_NAMES | PARAMETER_NAMES | ZONE_PARAMETER_NAMES)[key][0]
    return f"{title} ({units.get_symbol(key)})"


def format_value(key: str, value: Scalar, units: UnitSystem, digits: int = 3) -> str:
    """Return the SI `value` of the column `key` in `units`, without the unit."""
    return format_number(value * units.get_scale(key), digits)


def format_quantity(key: str, value: Scalar, units: UnitSystem) -> str:
    return f"{format_value(key, value, units)} {units.get_symbol(key)}"


def format_position(point: np.ndarray, units: UnitSystem) -> str:
    coordinates = (format_number(value, 4) for value in units.convert_from_si("x", np.array(point)).round(2))
    return f"({', '.join(coordinates)}) {units.get_symbol('x')}"


def is_finite(value: Scalar | None) -> bool:
    return value is not None and math.isfinite(value)


def format_number(value: Scalar | None, digits: int = 3) -> str:
    """Round to `digits` significant figures, but never to the left of the decimal point."""
    if value is None or not is_finite(value):
        return MISSING_VALUE
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}".replace("-", MINUS)
    text = np.format_float_positional(
        round(float(value), 9) + 0.0, digits, unique=False, fractional=False, trim="-"
    )
    return text.replace("-", MINUS)


def format_fixed(value: Scalar | None, decimals: int = 3) -> str:
    return f"{value:z.{decimals}f}".replace("-", MINUS) if is_finite(value) else MISSING_VALUE


def format_percent(fraction: float | None, sign: str = "") -> str:
    return f"{fraction:{sign}z.1%}".replace("-", MINUS) if is_finite(fraction) else MISSING_VALUE


def format_range(low: float, high: float, unit: str = "") -> str:
    bounds = dict.fromkeys([format_number(low), format_number(high)])
    return f"{' to '.join(bounds)} {unit}".replace(" °", "°").strip()


def format_duration(seconds: Scalar | None) -> str:
    if seconds is None or not is_finite(seconds):
        return MISSING_VALUE
    unit_seconds, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{format_number(seconds / unit_seconds)} {unit}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_formula_name(key: str) -> str:
    return "custom" if key == "custom" else key.replace("_", "-").title()


def format_dimensions(bounds: np.ndarray, units: UnitSystem = UnitSystem.SI) -> str:
    lengths = (format_value("x", length, units) for length in bounds[1] - bounds[0])
    return " \N{MULTIPLICATION SIGN} ".join(lengths) + f" {units.get_symbol('x')}"


def normalize_range(key: str, low: float, high: float) -> tuple[float, float]:
    """Shift an azimuth range that ends above 360 degrees so that it starts at a negative angle."""
    return (low - 360, high - 360) if key == "azimuth_deg" and high > 360 else (low, high)
