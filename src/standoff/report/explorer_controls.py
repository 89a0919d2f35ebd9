"""The explorer's source parameters: polar for a ring design, and a position in plan for zones."""

import math
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from standoff.errors import StandoffError
from standoff.physics.limits import MASS_KG, MAX_DISTANCE_M, MAX_SPEED_M_S
from standoff.prediction import CampaignModel
from standoff.report.formatting import (
    PARAMETER_NAMES,
    ZONE_PARAMETER_NAMES,
    format_label,
    format_range,
    normalize_range,
)
from standoff.report.surface_mesh import compute_footprint
from standoff.scenarios import Scenario, convert_from_polar, unpack_scenarios
from standoff.unit_system import UnitSystem

PARAMETER_LIMITS = {
    "mass_kg": MASS_KG,
    "distance_m": (0.001, MAX_DISTANCE_M),
    "speed_m_s": (0, MAX_SPEED_M_S),
    "elevation_deg": (-90, 90),
    **dict.fromkeys("xyz", (-MAX_DISTANCE_M, MAX_DISTANCE_M)),
}
# The grid over the trained range on which the colour scales are computed.
SCALE_GRID_SIZES = {"mass_kg": 2, "distance_m": 3, "speed_m_s": 2, "elevation_deg": 4, "azimuth_deg": 17}
SCALE_ZONE_POINT_COUNT = 30  # along the outline, and again inside


class SourceControls:
    """Values are in SI under the keys of `names`. The page has them in `units`, under the converted keys."""

    def __init__(self, model: CampaignModel, units: UnitSystem) -> None:
        self.model, self.units, self.zones = model, units, list(model.zones.values())
        self.names = ZONE_PARAMETER_NAMES if self.zones else PARAMETER_NAMES
        self.ranges = {key: normalize_range(key, *bounds) for key, bounds in model.ranges.items()}
        if self.zones:
            for key in self.names:
                values = np.concatenate(
                    [zone.limits.get(key) or zone.vertices[:, "xy".index(key)] for zone in self.zones]
                )
                self.ranges[key] = (float(values.min()), float(values.max()))

    def parse_scenario(self, query: Mapping[str, str]) -> Scenario:
        return self.build_scenario({key: self._parse_parameter(query, key) for key in self.names})

    def build_scenario(self, values: Mapping[str, float]) -> Scenario:
        if self.zones:
            plan = np.array([[values["x"], values["y"]]])
            sources = self.zones[0].place_sources(plan, values["mass_kg"], values["z"], values["speed_m_s"])
            scenarios = unpack_scenarios(*sources)
        else:
            polar = {key: value for key, value in values.items() if key != "mass_kg"}
            scenarios = unpack_scenarios(
                values["mass_kg"], *convert_from_polar(**polar, centre=self.model.centre)
            )
        try:
            self.model.validate_scenarios(scenarios)
        except StandoffError as error:
            # Drop the prefix "scenario NAME (...): ", since the page shows no scenario name.
            cause = str(error).split("): ", 1)[-1]
            raise StandoffError(cause[0].upper() + cause[1:]) from None
        return scenarios[0]

    def sample_scenarios(self) -> list[Scenario]:
        """Return scenarios that span the trained range. With zones, all lie inside them."""
        scenarios = []
        for zone in self.zones:
            plan = zone.sample_plan(zone.outline.length / SCALE_ZONE_POINT_COUNT, SCALE_ZONE_POINT_COUNT)
            for levels in product(*(set(zone.limits[key]) for key in ("mass_kg", "z", "speed_m_s"))):
                scenarios += unpack_scenarios(*zone.place_sources(plan, *levels))
        if not self.zones:
            axes = [np.unique(np.linspace(*self.ranges[key], size)) for key, size in SCALE_GRID_SIZES.items()]
            for values in product(*axes):
                with suppress(StandoffError):  # the source is inside the structure or below the ground
                    scenarios.append(self.build_scenario(dict(zip(SCALE_GRID_SIZES, values, strict=True))))
        return scenarios

    def compute_defaults(self) -> dict[str, float]:
        if self.zones:
            zone = self.zones[0]
            (x, y), limits = zone.locate_on_outline([zone.outline.length / 2])[0], zone.limits
            return {key: limits[key][key == "mass_kg"] for key in limits} | {"x": x, "y": y}
        fractions = {
            "mass_kg": 0.5,
            "distance_m": 0.5,
            "speed_m_s": 0,
            "elevation_deg": 0.25,
            "azimuth_deg": 0.75,
        }
        return {key: low + fractions[key] * (high - low) for key, (low, high) in self.ranges.items()}

    def build_sliders(self) -> list[dict[str, Any]]:
        """`low` and `high` bound the trained range. A slider's `min` and `max` extend beyond it."""
        sliders, defaults = [], self.compute_defaults()
        min_elevation = 0 if self.model.ground and self.model.centre[2] == 0 else -90
        for key in self.names:
            low, high = self.ranges[key]
            margin = 1 + 0.1 * (high - low)
            extent = {
                "mass_kg": (low / 2, 1.25 * high),
                "distance_m": (0.75 * low, 1.25 * high),
                "speed_m_s": (0, max(1.25 * high, 100)),
                "elevation_deg": (min_elevation, 90),
                "azimuth_deg": (min(low, 0), max(high, min(low, 0) + 360)),
                "z": (0 if self.model.ground else low - margin, high + margin),
            }.get(key, (low - margin, high + margin))
            values = self.units.get_scale(key) * np.array([low, high, *extent, defaults[key]])
            low, high, minimum, maximum, default = values.tolist()
            # In a zone, coarser rounding could leave the zone's own range.
            candidates = (float(f"{default:.{digits}g}") for digits in ((6,) if self.zones else (2, 3, 4)))
            sliders.append(
                {
                    "key": self.units.convert_name(key),
                    "label": format_label(key, self.units),
                    "trained": format_range(low, high),
                    "default": next(
                        (value for value in candidates if self.zones or low <= value <= high), default
                    ),
                    **{"low": low, "high": high, "min": minimum, "max": maximum},
                }
            )
        return sliders

    def build_plan(self) -> dict[str, Any] | None:
        """Return the input of web/plan.js, in the page's units, or None without zones."""
        if not self.zones:
            return None
        scale = self.units.get_scale("x")
        return {
            "keys": [self.units.convert_name(axis) for axis in "xy"],
            "footprint": [
                (scale * ring).round(2).tolist() for ring in compute_footprint(self.model.structure)
            ],
            "zones": [
                {
                    "name": zone.name,
                    "isPolygon": zone.is_polygon,
                    "outline": (scale * np.array(zone.outline.coords)).tolist(),
                }
                for zone in self.zones
            ],
        }

    def _parse_parameter(self, query: Mapping[str, str], key: str) -> float:
        label = format_label(key, self.units)
        try:
            value = self.units.convert_to_si(key, float(query.get(self.units.convert_name(key), "")))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise StandoffError(f"{label} must be a number.")
        low, high = limits = PARAMETER_LIMITS.get(key, (-math.inf, math.inf))
        if not low <= value <= high:
            raise StandoffError(
                f"{label} must be from {format_range(*self.units.convert_from_si(key, limits))}."
            )
        return value
