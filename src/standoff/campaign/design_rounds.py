"""The recorded rounds of the `design_loads` stage, and the design cases that they add to a campaign."""

from collections.abc import Collection, Iterator
from itertools import count
from typing import Any, TypedDict

from standoff.scenarios import Scenario


class DesignRound(TypedDict):
    """`state` identifies the cases and settings that the round saw. Its keys are stored in a state file.

    `next` has a row of mass, position and velocity for each case that the round added.
    """

    state: str
    cases: int
    rows: int
    confirmed: int
    max_excess: float
    next: list[list[float]]


def list_design_scenarios(rounds: list[DesignRound], base_scenarios: Collection[Scenario]) -> list[Scenario]:
    """Return the recorded design cases as d1, d2 and so on, without a name or source of `base_scenarios`."""
    used_names = {scenario.name for scenario in base_scenarios}
    used_sources = {(scenario.mass_kg, *scenario.position, *scenario.velocity) for scenario in base_scenarios}
    names: Iterator[str] = (f"d{number}" for number in count(1) if f"d{number}" not in used_names)
    rows = (row for design_round in rounds for row in design_round["next"])
    return [
        Scenario(name, mass, (x, y, z), (vx, vy, vz))
        for name, (mass, x, y, z, vx, vy, vz) in zip(names, rows, strict=False)
        if (mass, x, y, z, vx, vy, vz) not in used_sources
    ]


def build_rounds_table(rounds: list[DesignRound]) -> dict[str, Any]:
    return {
        "round": list(range(1, len(rounds) + 1)),
        "cases": [step["cases"] for step in rounds],
        "confirmed": [step["confirmed"] for step in rounds],
        "rows": [step["rows"] for step in rounds],
        "max_excess": [step["max_excess"] for step in rounds],
        "added": [len(step["next"]) for step in rounds],
    }
