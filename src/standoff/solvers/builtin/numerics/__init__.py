"""Pure functions of named values, which every back end compiles.

Density and pressure are in units of ambient air, and speed is in units of `SPEED_UNIT_M_S`.
"""
