"""Scenarios as a table: `mass_kg, x, y, z`, and optionally `vx, vy, vz` and `scenario`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from standoff.errors import StandoffError
from standoff.physics.limits import MASS_KG, MAX_SCENARIOS
from standoff.scenarios.motion import reject_unread_velocities
from standoff.scenarios.scenario import Scenario, pack_scenarios, unpack_scenarios, validate_scenarios
from standoff.tables import TableLike, convert_to_table
from standoff.tables.quantities import Quantity, define_position, read_quantities

_SUBJECTS = "source|charge|burst"
_MASS_PATTERN = "w|q|(source|charge|mass|weight|tnt|equivalent|equiv|eq|of|neq|explosive|net)+"
_VELOCITY_TERM = "(velocity|vel|speed|v|u)0?"
_QUANTITIES = (
    Quantity("mass_kg", _MASS_PATTERN, "kg", requires_unit=True),
    *define_position(_SUBJECTS),
    *(
        Quantity(
            f"v{axis}",
            f"({_SUBJECTS}|initial)*({_VELOCITY_TERM}{axis}0?|{axis}(velocity|vel|speed))",
            "m/s",
            is_required=False,
        )
        for axis in "xyz"
    ),
)


def read_scenarios(source: TableLike) -> list[Scenario]:
    """Read scenarios in SI units, and warn of unused numeric columns.

    `validate_scenarios` validates the result against a structure.
    """
    table = convert_to_table(source)
    if len(table) > MAX_SCENARIOS:
        raise StandoffError(
            f"{table.source}: has {len(table):,} scenarios, over the limit of {MAX_SCENARIOS:,}."
        )
    values, value_columns = read_quantities(table, _QUANTITIES)
    masses, positions, velocities = values[:, 0], values[:, 1:4], values[:, 4:]
    if (masses < MASS_KG[0]).any():
        index = int((masses < MASS_KG[0]).argmax())
        cause = f"the mass must be positive (at least {MASS_KG[0]:g} kg), not {masses[index]:g} kg"
        raise table.create_cell_error(index, value_columns[0], cause)
    name_column = table.find_column("scenario", "name")
    names = table.get_unique_texts(name_column) if name_column else None
    reject_unread_velocities(table, [name_column, *value_columns], velocities)
    scenarios = unpack_scenarios(masses, positions, velocities, names)
    validate_scenarios(scenarios, source=table.source)
    table.warn_unused_columns([name_column, *value_columns])
    return scenarios


def build_scenario_columns(scenarios: Sequence[Scenario]) -> dict[str, ArrayLike]:
    """Return the columns of a table that `read_scenarios` reads back exactly."""
    values = np.column_stack(pack_scenarios(scenarios)).T
    numbers = dict(zip((quantity.name for quantity in _QUANTITIES), values, strict=True))
    return {"scenario": [scenario.name for scenario in scenarios], **numbers}
