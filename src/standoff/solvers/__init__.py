"""The solvers, behind one protocol."""

from __future__ import annotations

from typing import TYPE_CHECKING

from standoff.solvers.protocol import Case, Cost, Progress, Solver

if TYPE_CHECKING:
    from standoff.config import SolverSettings

__all__ = ["Case", "Cost", "Progress", "Solver", "create_solver"]


def create_solver(settings: SolverSettings) -> Solver:
    if settings.name == "builtin":
        from standoff.solvers.builtin import BuiltinSolver

        return BuiltinSolver(settings)
    from standoff.solvers.blastfoam import BlastFoamSolver

    return BlastFoamSolver(settings)
