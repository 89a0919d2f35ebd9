"""The source's initial condition, and its validation against the solver's conserved totals."""

import math
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from standoff.config.blastfoam import BlastFoamSettings
from standoff.errors import CaseFailed
from standoff.physics.materials import (
    AFTERBURN,
    AIR_DENSITY,
    AIR_GAMMA,
    AIR_PRESSURE,
    MATERIALS,
    compute_free_air_mass,
)
from standoff.solvers.blastfoam.layout import WEDGE_VOLUME_FRACTION, Layout
from standoff.solvers.protocol import Case

SOURCE_TOLERANCE = 0.01


@dataclass(frozen=True)
class Charge:
    """The template variable `charge`, in mesh coordinates. Its attribute names are public.

    `share` is the fraction of `mass_kg` that lies inside the mesh: 1, except on a wedge.
    """

    centre: NDArray[np.float64]
    velocity: NDArray[np.float64]
    level: int
    radius: float
    mass_kg: float
    share: float
    energy_j_kg: float
    afterburn_j_kg: float
    afterburn_s: float


def plan_charge(case: Case, layout: Layout, settings: BlastFoamSettings) -> Charge:
    """Plan a sphere of detonation products. Allrun derives its density from the selected cells' volume.

    At the nominal density, the mass in those cells would be in error by up to 10%.
    """
    material, mass = MATERIALS[case.source.material], case.scenario.mass_kg
    height = case.scenario.position[2] if case.ground else math.inf
    # A sphere that intersects the ground must contain the whole mass above z = 0.
    nominal_radius = material.compute_charge_radius(
        2 * mass if height < material.compute_charge_radius(mass) else mass
    )
    required_levels = math.ceil(
        math.log2(layout.cell * settings.mesh.charge_cells_per_radius / nominal_radius)
    )
    level = settings.amr.levels + min(max(required_levels, 0), settings.mesh.charge_extra_levels)
    cell_size = layout.background / 2**level
    return Charge(
        centre=layout.source,
        velocity=layout.velocity,
        level=level,
        # Oversized by 0.2 cells, so that the correction never increases the density.
        radius=max(nominal_radius, 2 * cell_size) + 0.2 * cell_size,
        mass_kg=mass,
        share=WEDGE_VOLUME_FRACTION if layout.wedge else 1.0,
        energy_j_kg=material.energy_j_m3 / material.density,
        afterburn_j_kg=AFTERBURN.energy_j_kg if case.source.afterburn else 0.0,
        afterburn_s=AFTERBURN.compute_duration_s(compute_free_air_mass(mass, height)),
    )


# The output of the conservedQuantities function object for one field.
_TOTALS_PATTERN = re.compile(r"^(\S+) \[.*\] :\n\s*Original = (.*)\n\s*Current = (.*)\n", re.MULTILINE)


def compute_source_errors(charge: Charge, log: str) -> dict[str, float] | None:
    """Return the relative errors in the first report of conserved totals, or None if `log` has no report."""
    initial_totals: dict[str, NDArray[np.float64]] = {}
    for report in _TOTALS_PATTERN.finditer(log):
        initial_totals[report[1]] = np.array(report[2].strip("() ").split(), dtype=float) / charge.share
        times = re.findall(r"^Time = (\S+)", log[: report.start()], re.MULTILINE)
        if report[1] == "rhoE" and times:
            break
    else:
        return None
    mass, speed = charge.mass_kg, float(np.linalg.norm(charge.velocity))
    # Use the Current energy: the Original value precedes the conversion of reactants to products.
    air_energy = initial_totals["alphaRho.air"][0] * AIR_PRESSURE / ((AIR_GAMMA - 1) * AIR_DENSITY)
    afterburn_j_kg = charge.afterburn_j_kg * min(1, float(times[-1]) / charge.afterburn_s)
    energy = float(report[3]) / charge.share - air_energy - mass * afterburn_j_kg
    return {
        "mass": float(initial_totals["alphaRho.tnt"][0] / mass - 1),
        "momentum": float(np.linalg.norm(initial_totals["rhoU"] / mass - charge.velocity) / max(speed, 1)),
        "energy": float(energy / (mass * (charge.energy_j_kg + speed**2 / 2)) - 1),
    }


def validate_source_errors(errors: dict[str, float]) -> None:
    violations = [
        f"{name} by {error:+.1%}" for name, error in errors.items() if not abs(error) <= SOURCE_TOLERANCE
    ]
    if violations:
        raise CaseFailed(
            f"the source on the mesh is in error: {', '.join(violations)} (tolerance: "
            f"{SOURCE_TOLERANCE:.0%}). Check that no template changes the charge's initialisation"
        )
