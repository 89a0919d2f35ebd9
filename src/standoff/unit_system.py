"""The unit system of a command's output. The library computes in SI, and a column's name states its unit."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

FOOT_M, INCH_M, POUND_KG, POUND_FORCE_N = 0.3048, 0.0254, 0.45359237, 4.4482216152605
PSI_PA = POUND_FORCE_N / INCH_M**2


class _Conversion(NamedTuple):
    si_symbol: str
    us_suffix: str
    us_symbol: str
    us_unit: float  # The US unit, measured in the SI unit.


# Keyed by the unit's suffix in a column name.
_CONVERSIONS = {
    "kpa": _Conversion("kPa", "psi", "psi", PSI_PA / 1e3),
    "pa_s": _Conversion("Pa·s", "psi_ms", "psi·ms", PSI_PA / 1e3),
    "kg": _Conversion("kg", "lb", "lb", POUND_KG),
    "m_kg13": _Conversion("m/kg^(1/3)", "ft_lb13", "ft/lb^(1/3)", FOOT_M / POUND_KG ** (1 / 3)),
    "m_s": _Conversion("m/s", "ft_s", "ft/s", FOOT_M),
    "m2": _Conversion("m²", "ft2", "ft²", FOOT_M**2),
    "m": _Conversion("m", "ft", "ft", FOOT_M),
    "kn_m": _Conversion("kN·m", "kip_ft", "kip·ft", POUND_FORCE_N * FOOT_M),
    "kn": _Conversion("kN", "kip", "kip", POUND_FORCE_N),
    "ms": _Conversion("ms", "ms", "ms", 1.0),
    "deg": _Conversion("°", "deg", "°", 1.0),
}
_STATED_UNIT = re.compile(rf"(.+?)_({'|'.join(_CONVERSIONS)})((?:_[a-z]+)*)")
_IMPLIED_UNITS = {"m": r"(.+_)?([xyz]|width|height)", "m_s": r"(.+_)?v[xyz]"}


class UnitSystem(StrEnum):
    """Every method takes the SI column name: `peak_kpa_high`, `mass_kg`, `x`, `peak_vx`."""

    SI = "si"
    US = "us"

    def convert_name(self, name: str) -> str:
        """In US units, `peak_kpa_high` is peak_psi_high and `x` is x_ft."""
        stem, conversion, qualifier = _split_name(name)
        return f"{stem}_{conversion.us_suffix}{qualifier}" if conversion and self is self.US else name

    def get_scale(self, name: str) -> float:
        """Return the factor from the SI value to the value in this system."""
        conversion = _split_name(name)[1]
        return 1 / conversion.us_unit if conversion and self is self.US else 1.0

    def get_symbol(self, name: str) -> str:
        conversion = _split_name(name)[1]
        return "" if not conversion else conversion.us_symbol if self is self.US else conversion.si_symbol

    def convert_from_si(self, name: str, values: Any) -> Any:
        import numpy as np  # `standoff --help` imports this module.

        scale = self.get_scale(name)
        return values if scale == 1 else np.asarray(values, float) * scale

    def convert_to_si(self, name: str, value: float) -> float:
        return value / self.get_scale(name)

    def convert_columns(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        """Rename and scale every column that has a unit."""
        return {self.convert_name(name): self.convert_from_si(name, columns[name]) for name in columns}

    def format_quantity(self, name: str, value: float, format_spec: str = ",.1f") -> str:
        """Return the SI `value` as text with its unit, such as `12.3 psi`."""
        return f"{value * self.get_scale(name):{format_spec}} {self.get_symbol(name)}".rstrip()


def _split_name(name: str) -> tuple[str, _Conversion | None, str]:
    """Return the text before the unit, the unit's conversion, and the text after the unit."""
    if match := _STATED_UNIT.fullmatch(name):
        return match[1], _CONVERSIONS[match[2]], match[3]
    implied = (_CONVERSIONS[unit] for unit, pattern in _IMPLIED_UNITS.items() if re.fullmatch(pattern, name))
    return name, next(implied, None), ""
