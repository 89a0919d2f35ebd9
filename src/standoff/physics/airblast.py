"""The Kingery-Bulmash parameters of a TNT burst in the open, for hand checks."""

from typing import TYPE_CHECKING, Any

import numpy as np
from kingery_bulmash import Blast_Parameters, Units
from numpy.typing import ArrayLike

from standoff.errors import StandoffError, emit_warning
from standoff.physics import empirical
from standoff.physics.empirical import Floats

if TYPE_CHECKING:
    import pandas as pd

SCALED_DISTANCE_RANGE = (0.2, 40.0)  # m/kg^(1/3): every fit for a surface burst holds in it.
# Column: (formula for free air, attribute for a surface burst).
_PARAMETERS = {
    "incident_peak_kpa": (empirical.incident_peak, "incident_pressure"),
    "incident_impulse_pa_s": (empirical.incident_impulse, "incident_impulse"),
    "reflected_peak_kpa": (empirical.reflected_peak, "reflected_pressure"),
    "reflected_impulse_pa_s": (empirical.reflected_impulse, "reflected_impulse"),
    "arrival_ms": (empirical.arrival, "time_of_arrival"),
    "duration_ms": (empirical.duration, "positive_phase_duration"),
}


def airblast(mass_kg: ArrayLike, distance_m: ArrayLike, *, free_air: bool = False) -> "pd.DataFrame":
    """Return the Kingery-Bulmash parameters, with one row for each pair of mass and distance.

    Args:
        mass_kg: The TNT equivalent: a number, or a sequence that broadcasts with `distance_m`.
        distance_m: The distance from the centre of the charge.
        free_air: A spherical burst far from any surface. Default: a hemispherical burst on the ground.

    Raises:
        StandoffError: A value is not positive, or its scaled distance is outside 0.2 to 40 m/kg^(1/3).
    """
    import pandas as pd

    return pd.DataFrame(compute_airblast_columns(mass_kg, distance_m, free_air))


def compute_airblast_columns(mass_kg: ArrayLike, distance_m: ArrayLike, free_air: bool) -> dict[str, Any]:
    masses, distances = _parse_positive("mass_kg", mass_kg), _parse_positive("distance_m", distance_m)
    if len({len(masses), len(distances)} - {1}) > 1:
        raise StandoffError(f"mass_kg has {len(masses):,} values, and distance_m has {len(distances):,}.")
    masses, distances = np.broadcast_arrays(masses, distances)
    scaled_distances, (low, high) = distances / np.cbrt(masses), SCALED_DISTANCE_RANGE
    if (is_outside := (scaled_distances < low) | (scaled_distances > high)).any():
        index = is_outside.argmax()
        raise StandoffError(
            f"{masses[index]:g} kg at {distances[index]:g} m is a scaled distance of "
            f"{scaled_distances[index]:.3g} m/kg^(1/3). Kingery-Bulmash holds from {low:g} to {high:g}."
        )
    bursts = [] if free_air else [Blast_Parameters(Units.METRIC, 1.0, z) for z in scaled_distances]
    columns = {"mass_kg": masses, "distance_m": distances, "scaled_distance_m_kg13": scaled_distances}
    for name, (formula, attribute) in _PARAMETERS.items():
        values = formula(scaled_distances) if free_air else np.array([getattr(b, attribute) for b in bursts])
        columns[name] = values if name.endswith("_kpa") else values * np.cbrt(masses)
        if np.isnan(values).any():
            emit_warning(f"{name} has no free-air fit below a scaled distance of {formula.z_min} m/kg^(1/3).")
    return columns


def _parse_positive(name: str, values: Any) -> Floats:
    try:
        numbers = np.array(values, float).ravel()
    except (TypeError, ValueError):
        raise StandoffError(f"{name} must be a number or a sequence of numbers, not {values!r}.") from None
    if len(invalid := numbers[~(np.isfinite(numbers) & (numbers > 0))]):
        raise StandoffError(f"{name} must be positive and finite, not {invalid[0]:g}.")
    return numbers
