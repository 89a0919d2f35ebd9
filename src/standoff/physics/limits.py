"""The scenarios and probes that Standoff accepts, from a design or from a file."""

MASS_KG = (0.001, 1e7)
MAX_DISTANCE_M = 20_000.0
MAX_SPEED_M_S = 5_000.0
MAX_SCENARIOS = 100_000
MAX_PROBES = 20_000

# Positions, masses and speeds in the paper's full-factorial design.
PAPER_LEVELS = (30, 30, 10)
