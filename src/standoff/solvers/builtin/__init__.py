"""The built-in solver: the Euler equations on adaptive, block-structured grids with cut cells
(docs/solver.md).
"""

from standoff.solvers.builtin.solver import BuiltinSolver

__all__ = ["BuiltinSolver"]
