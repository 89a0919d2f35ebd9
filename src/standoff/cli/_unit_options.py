"""The `--units` option of every command that prints or writes loads."""

from typing import Annotated

import typer

from standoff.unit_system import UnitSystem

Units = Annotated[
    UnitSystem,
    typer.Option(case_sensitive=False, help="si: kg, m, kPa, Pa s. us: lb, ft, psi, psi-ms."),
]
