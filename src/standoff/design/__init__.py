"""Design loads: their search and confirmation, stand-off distances, and the comparison of two campaigns."""

from standoff.design.schedule import read_design_loads

__all__ = ["read_design_loads"]
