"""Column names, and the units that they state."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from standoff.unit_system import FOOT_M, INCH_M, POUND_KG, PSI_PA

_SCALES_BY_DIMENSION = {
    "length": {
        "m metre metres meter meters": 1.0,
        "mm millimetre millimetres millimeter millimeters": 1e-3,
        "cm centimetre centimetres centimeter centimeters": 1e-2,
        "km kilometre kilometres kilometer kilometers": 1e3,
        "ft foot feet": FOOT_M,
        "in inch inches": INCH_M,
        "yd yard yards": 0.9144,
    },
    "mass": {  # `ton` is absent: it has three definitions.
        "kg kgs kilogram kilograms kg_tnt": 1.0,
        "g grams": 1e-3,
        "t tonne tonnes": 1e3,
        "lb lbs lbm pound pounds lb_tnt": POUND_KG,
    },
    "velocity": {
        "m_s m_sec m_per_s m_s_1 mps": 1.0,
        "mm_s": 1e-3,
        "cm_s": 1e-2,
        "km_s": 1e3,
        "km_h km_hr km_per_h km_h_1 kmh kph kmph": 1 / 3.6,
        "ft_s ft_sec ft_per_s fps": FOOT_M,
        "mph mi_h": 0.44704,
        "knot knots kts": 1852 / 3600,
    },
    "pressure": {
        "pa": 1.0,
        "kpa": 1e3,
        "mpa": 1e6,
        "gpa": 1e9,
        "bar": 1e5,
        "psi": PSI_PA,
        "ksi": 1e3 * PSI_PA,
    },
    "impulse": {"pa_s kpa_ms kpa_msec": 1.0, "kpa_s mpa_ms": 1e3, "psi_ms psi_msec": 1e-3 * PSI_PA},
    "time": {"s sec": 1.0, "ms msec": 1e-3},
}
# An unambiguous symbol also counts alone, unless it follows a number as in `300 mm wall`.
_TITLE_UNITS = re.compile(
    r"(?i)[(\[](.+?)[)\]]|\bin\s+([\w/]+)|\bunits?\b(.+)"
    r"|(?<!\d[ -])\b([mc]m|km/h|km|ft/s|ft|feet|inches|lbs?|mph)\b"
)
US_CUSTOMARY_SCALES = frozenset({FOOT_M, INCH_M, 0.9144, POUND_KG, 0.44704})


class Unit(NamedTuple):
    dimension: str
    scale: float  # The value of the unit in SI base units.


# Keyed by `normalize_column_name` of the symbol: km/h is km_h.
UNITS = {
    symbol: Unit(dimension, scale)
    for dimension, scales in _SCALES_BY_DIMENSION.items()
    for symbols, scale in scales.items()
    for symbol in symbols.split()
}


def normalize_column_name(name: str) -> str:
    """Normalise case, spacing and punctuation: `Mass (kg)` is mass_kg."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_()\[\]/#:,.·-]+", "_", folded).strip("_") or folded


def split_words(name: str) -> list[str]:
    """Split at punctuation and camel case: `chargeMass (kg)` is charge, mass, kg."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return normalize_column_name(spaced).split("_")


def split_unit(name: str) -> tuple[list[str], Unit | None]:
    """Return the words of the quantity, and the longest known unit that ends the name."""
    words = split_words(name)
    for start in range(1, len(words)):
        if unit := UNITS.get("_".join(words[start:])):
            return words[: start - (start > 1 and words[start - 1] == "in")], unit  # as in `x in mm`
    return words, None


def compute_conversion_factor(source_name: str, target_name: str) -> float | None:
    """Return the factor between two names of one quantity (`Range (ft)`, `range_m`), or else None."""
    (source_words, source), (target_words, target) = split_unit(source_name), split_unit(target_name)
    if not source or not target or source.dimension != target.dimension or source_words != target_words:
        return None
    # The last symbol of a compound unit, such as kg/s, may be a divisor.
    has_slash = source.dimension != "velocity" and "/" in source_name + target_name
    has_second_unit = len(source_words) > 1 and source_words[-1] in (*UNITS, "per")
    return None if has_slash or has_second_unit else source.scale / target.scale


def find_units(title: str) -> Iterator[Unit]:
    """Yield the units that a title states: `Position (mm)`, `Dimensions in feet`, `Units: ft, lb`, `mm`."""
    for match in _TITLE_UNITS.finditer(title):
        for symbol in re.findall(r"(?:in\s+)?([\w/]+)", match[match.lastindex or 0]):
            if unit := UNITS.get(normalize_column_name(symbol)):
                yield unit
