"""blastFoam 6.2.0 behind the solver protocol."""

from standoff.solvers.blastfoam.solver import BlastFoamSolver

__all__ = ["BlastFoamSolver"]
