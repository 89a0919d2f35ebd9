"""An entry of `scenarios.zones`."""

from typing import Self

from pydantic import Field, model_validator

from standoff.config.base import Range, Settings, Vertices, validate_plan_shape
from standoff.physics.limits import MASS_KG, MAX_DISTANCE_M, MAX_SPEED_M_S


class ZoneSettings(Settings):
    name: str = Field(min_length=1)
    line: Vertices | None = None
    polygon: Vertices | None = None
    z: Range = (0.0, 0.0)
    mass_kg: Range | None = None
    speed_m_s: Range = (0.0, 0.0)

    @model_validator(mode="after")
    def _validate_zone(self) -> Self:
        if (self.line is None) == (self.polygon is None):
            raise ValueError(f"zone {self.name!r} needs one `line` or one `polygon`")
        validate_plan_shape(self.line or self.polygon or (), self.line is None, f"zone {self.name!r}")
        for x, y in self.line or self.polygon or ():
            if max(abs(x), abs(y)) > MAX_DISTANCE_M:
                raise ValueError(
                    f"zone {self.name!r} has a point at ({x:.10g}, {y:.10g}), over {MAX_DISTANCE_M:,.0f} m "
                    "from the origin: zones are in metres, in the structure's coordinates"
                )
        limits = {"z": (-MAX_DISTANCE_M, MAX_DISTANCE_M), "mass_kg": MASS_KG, "speed_m_s": (0, MAX_SPEED_M_S)}
        for key, (minimum, maximum) in limits.items():
            if (bounds := getattr(self, key)) and (bounds[0] < minimum or bounds[1] > maximum):
                raise ValueError(f"{key} of zone {self.name!r} must lie between {minimum:g} and {maximum:g}")
        return self
