"""Explosion scenarios: the type, experimental designs, and table input."""

from standoff.scenarios.design import compute_design_centre, generate_scenarios
from standoff.scenarios.scenario import (
    Polar,
    Scenario,
    convert_from_polar,
    convert_to_polar,
    pack_scenarios,
    unpack_scenarios,
    validate_scenarios,
)
from standoff.scenarios.table import build_scenario_columns, read_scenarios

__all__ = [
    "Polar",
    "Scenario",
    "build_scenario_columns",
    "compute_design_centre",
    "convert_from_polar",
    "convert_to_polar",
    "generate_scenarios",
    "pack_scenarios",
    "read_scenarios",
    "unpack_scenarios",
    "validate_scenarios",
]
