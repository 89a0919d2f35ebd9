"""Queries in which one parameter varies and the others are fixed."""

from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from standoff.errors import StandoffError
from standoff.features.inputs import Sources
from standoff.geometry import Probes
from standoff.prediction.arguments import Bounds, parse_bounds, parse_number, resolve_parameter_name
from standoff.prediction.columns import Columns
from standoff.prediction.ranges import PARAMETERS, Limits, build_sources, describe_limits, is_outside_limits
from standoff.prediction.regions import ZoneRegion
from standoff.scenarios import unpack_scenarios
from standoff.tables import Table

if TYPE_CHECKING:
    from standoff.prediction.campaign_model import CampaignModel
    from standoff.prediction.table_model import TableModel

MAX_COUNT = 10_000
# `height_m` is the source's z, since the predictions' `z` is the probe's.
ZONE_SWEEP_PARAMETERS = ("mass_kg", "position_m", "height_m", "speed_m_s")

type FixedValues = Mapping[str, Any] | None


def get_sweep_parameters(model: "CampaignModel") -> tuple[str, ...]:
    return ZONE_SWEEP_PARAMETERS if model.zones else PARAMETERS


def compute_campaign_sweep(
    model: "CampaignModel",
    parameter: str,
    bounds: Bounds | None,
    count: int,
    fixed: FixedValues,
    probes: Probes,
    allow_failed_mesh: bool,
    zone: str | None = None,
) -> Columns:
    """Return the parameters, the swept one first, then the predictions."""
    if model.zones or zone is not None:
        values, sources = _build_zone_sweep(model.get_zone(zone), parameter, bounds, count, fixed)
    else:
        values, sources = _build_ring_sweep(model, parameter, bounds, count, fixed)
    scenarios = unpack_scenarios(*sources)
    model.validate_scenarios(scenarios)
    predictions = model.predict_columns(scenarios, probes, allow_failed_mesh)
    return {name: column.repeat(len(probes)) for name, column in values.items()} | predictions


def _build_ring_sweep(
    model: "CampaignModel", parameter: str, bounds: Bounds | None, count: int, fixed: FixedValues
) -> tuple[Columns, Sources]:
    values = _build_inputs(model.ranges, _compute_midpoints(model.ranges), parameter, bounds, count, fixed)
    if values["distance_m"].min() <= 0 or values["speed_m_s"].min() < 0:
        raise StandoffError("distance_m must be positive, and speed_m_s must not be negative.")
    min_elevation = 0 if model.ground and model.centre[2] == 0 else -90
    if values["elevation_deg"].min() < min_elevation or values["elevation_deg"].max() > 90:
        raise StandoffError(f"elevation_deg must lie between {min_elevation} and 90.")
    return values, build_sources(values, model.centre, model.ground)


def _build_zone_sweep(
    zone: ZoneRegion, parameter: str, bounds: Bounds | None, count: int, fixed: FixedValues
) -> tuple[Columns, Sources]:
    ranges = zone.limits["mass_kg"], (0.0, zone.outline.length), zone.limits["z"], zone.limits["speed_m_s"]
    limits = dict(zip(ZONE_SWEEP_PARAMETERS, ranges, strict=True))
    values = _build_inputs(limits, _compute_midpoints(limits), parameter, bounds, count, fixed)
    for name, column in values.items():
        if is_outside_limits(limits, name, column).any():
            raise StandoffError(f"{name} goes outside {describe_limits(limits, name)} in zone {zone.name!r}.")
    plan = zone.locate_on_outline(values["position_m"])
    sources = zone.place_sources(plan, values["mass_kg"], values["height_m"], values["speed_m_s"])
    return values | {"source_x": plan[:, 0], "source_y": plan[:, 1]}, sources


def _compute_midpoints(limits: Limits) -> dict[str, float]:
    return {name: (low + high) / 2 for name, (low, high) in limits.items()}


def compute_table_sweep(
    model: "TableModel", parameter: str, bounds: Bounds | None, count: int, fixed: FixedValues
) -> Columns:
    """Return the inputs, the swept one first, then the predictions."""
    values = _build_inputs(model.ranges, model.typical, parameter, bounds, count, fixed)
    return model.predict_columns(Table.from_columns(values, "sweep"))


def _build_inputs(
    limits: Limits,
    defaults: dict[str, Any],
    parameter: str,
    bounds: Bounds | None,
    count: int,
    fixed: FixedValues,
) -> Columns:
    """Return one column for each key of `defaults`. Inputs that are not in `limits` are categorical."""
    if not isinstance(count, Integral) or not 2 <= count <= MAX_COUNT:
        raise StandoffError(f"count must be an integer from 2 to {MAX_COUNT:,}, not {count!r}.")
    if not isinstance(fixed, Mapping | None):
        raise StandoffError(f"at must be a mapping of parameter names to values, not {type(fixed).__name__}.")
    parameter = resolve_parameter_name(parameter, limits)
    overrides = {}
    for key, value in (fixed or {}).items():
        name = resolve_parameter_name(key, defaults)
        if name == parameter:
            raise StandoffError(f"{name} is the swept parameter, so it cannot also be fixed.")
        if name in overrides:
            raise StandoffError(f"{name} is fixed twice. Give it one value.")
        overrides[name] = parse_number(name, value) if name in limits else value
    first, last = limits[parameter] if bounds is None else parse_bounds(parameter, bounds)
    constants = {name: np.array([value] * count) for name, value in (defaults | overrides).items()}
    del constants[parameter]
    return {parameter: np.linspace(first, last, count), **constants}
