"""Empirical blast formulas for a spherical TNT charge in free air.

Each takes the scaled distance Z = r / Q^(1/3), in m/kg^(1/3). Pressures are in kPa; impulses (Pa s) and
times (ms) are per kg^(1/3). A burst on rigid ground equals twice its mass in free air.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike, NDArray

from standoff.physics.materials import AIR_PRESSURE, AIR_SOUND_SPEED

Floats = NDArray[np.float64]

# Fitted to simulations of a moving 1000 kg source, for Z from 3 to 7. It is not from the paper.
DIRECTIONAL_COEFFICIENT = 0.745


@dataclass(frozen=True)
class Formula:
    """A function of Z, and the range in which it holds. Calling it gives NaN outside that range."""

    function: Callable[[Floats], NDArray[np.floating]]
    z_min: float
    z_max: float

    def __call__(self, z: ArrayLike) -> Floats:
        z = np.asarray(z, dtype=float)
        values = self.function(np.clip(z, self.z_min, self.z_max))
        return np.where((z >= self.z_min) & (z <= self.z_max), values, np.nan)

    def extrapolate(self, z: ArrayLike) -> Floats:
        """Evaluate with power-law extrapolation outside the range: a training baseline, not a reference."""
        z = np.asarray(z, dtype=float)
        clipped_z = np.clip(z, self.z_min, self.z_max)
        values = np.asarray(self.function(clipped_z), dtype=float)
        if (clipped_z == z).all():
            return values
        end_intervals = np.array([[self.z_min, self.z_min * 1.25], [self.z_max / 1.25, self.z_max]])
        near_exponent, far_exponent = np.diff(np.log(self.function(end_intervals)))[:, 0] / np.log(1.25)
        return values * (np.maximum(z, 1e-3) / clipped_z) ** np.where(
            z < self.z_min, near_exponent, far_exponent
        )


def _create_kingery_bulmash(z_min: float, k: tuple[float, float], *coefficients: float) -> Formula:
    return Formula(lambda z: 10 ** polyval(k[0] + k[1] * np.log10(z), coefficients), z_min, 40.0)


def create_inverse_cubic(coefficients: Sequence[float], z_min: float = 0.05, z_max: float = 40.0) -> Formula:
    """Return the formula a/Z + b/Z^2 + c/Z^3."""
    return Formula(lambda z: polyval(1 / z, (0.0, *coefficients)), z_min, z_max)


def _compute_kinney_graham(z: Floats) -> Floats:
    radicand = (1 + (z / 0.048) ** 2) * (1 + (z / 0.32) ** 2) * (1 + (z / 1.35) ** 2)
    return AIR_PRESSURE / 1e3 * 808 * (1 + (z / 4.5) ** 2) / np.sqrt(radicand)


# fmt: off
incident_peak = _create_kingery_bulmash(
    0.0531, (-0.214362789151, 1.35034249993),
    2.611368669, -1.69012801396, 0.00804973591951, 0.336743114941, -0.00516226351334, -0.0809228619888,
    -0.00478507266747, 0.00793030472242, 0.0007684469735,
)
reflected_peak = _create_kingery_bulmash(
    0.0531, (-0.214362789151, 1.35034249993),
    3.22958031387, -2.21400538997, 0.035119031446, 0.657599992109, 0.0141818951887, -0.243076636231,
    -0.0158699803158, 0.0492741184234, 0.00227639644004, -0.00397126276058,
)
incident_impulse = _create_kingery_bulmash(
    0.792, (-1.75305660315, 2.30629231803),
    1.55197227115, -0.40463292088, -0.0142721946082, 0.00912366316617, -0.0006750681404, -0.00800863718901,
    0.00314819515931, 0.00152044783382, -0.0007470265899,
)
reflected_impulse = _create_kingery_bulmash(
    0.0531, (-0.204004553231, 1.37882996018),
    2.55875660396, -0.903118886091, 0.101771877942, -0.0242139751146,
)
arrival = _create_kingery_bulmash(
    0.0531, (-0.253273111999, 1.37407043777),
    0.0720707787637, 1.36456871214, -0.0570035692784, -0.182832224796, 0.0118851436014, 0.0432648687627,
    -0.0007997367834, -0.00436073555033,
)
duration = _create_kingery_bulmash(
    2.28, (-3.13005805346, 3.1524725364),
    0.621036276475, 0.0967031995552, -0.00801302059667, 0.00482705779732, 0.00187587272287,
    -0.00246738509321, -0.000841116665, 0.0006193291052,
)
# fmt: on

PEAK_FORMULAS = {
    "kingery-bulmash": incident_peak,
    "sadovsky": create_inverse_cubic((84, 270, 700), 1, 10),
    "henrych": create_inverse_cubic((66.2, 405, 328.8), 1, 10),
    # Brode's holds where it gives 1000 to 10 kPa.
    "brode": Formula(lambda z: polyval(1 / z, (-1.9, 97.5, 145.5, 585)), 0.9295, 9.9247),
    "kinney-graham": Formula(_compute_kinney_graham, 0.05, 500.0),
}


def get_peak_formula(name: str, coefficients: Sequence[float] | None = None) -> Formula:
    """Return PEAK_FORMULAS[name] or, for "custom", the inverse cubic with `coefficients`."""
    return create_inverse_cubic(coefficients or ()) if name == "custom" else PEAK_FORMULAS[name]


def compute_directional_factor(
    z: ArrayLike, speed_m_s: ArrayLike, cos_theta: ArrayLike, coefficient: float | None = None
) -> Floats:
    """Return the ratio of a moving source's peak to a stationary one's, at angle theta from its velocity."""
    strength = DIRECTIONAL_COEFFICIENT if coefficient is None else coefficient
    mach = np.asarray(speed_m_s) / AIR_SOUND_SPEED
    return np.exp(strength * mach * np.asarray(cos_theta) / (1 + np.asarray(z)))
