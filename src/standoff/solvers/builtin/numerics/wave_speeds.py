"""The speeds that limit the time step.

Sound is up to four times faster in a fireball than around it, long after the shock has left. The lines of a
sweep are independent, so only those that cross hot gas divide the step.
"""

import math

from standoff.physics.materials import AIR_GAMMA
from standoff.solvers.builtin.numerics.elementwise import Real, absolute, minimum
from standoff.solvers.builtin.numerics.state import Primitive

MAX_SUBSTEP_COUNT = 4
_MAX_COURANT, _SUBSTEP_COURANT = 0.94, 0.8
_HALF_SOUND_SPEED = math.sqrt(AIR_GAMMA) / 2


def compute_wave_speeds(state: Primitive, flow_velocity: Real) -> tuple[Real, Real]:
    """Return the fastest wave's speed; and the same with the sound speed limited to that of shocked air."""
    cold_sound_speed = minimum(state.sound_speed, _HALF_SOUND_SPEED * (1.0 + state.pressure))
    return absolute(flow_velocity) + state.sound_speed, absolute(flow_velocity) + cold_sound_speed


def count_substeps(courant: float) -> int:
    return min(int(courant / _SUBSTEP_COURANT) + 1, MAX_SUBSTEP_COUNT + 1) if courant > _MAX_COURANT else 1
