"""CPU time, memory and disk estimates from a case's layout."""

import math

from standoff.config.blastfoam import BlastFoamSettings
from standoff.errors import StandoffError
from standoff.physics.materials import AIR_SOUND_SPEED
from standoff.solvers.blastfoam.layout import plan_layout
from standoff.solvers.protocol import Case, Cost

CELL_STEPS_PER_SECOND = 1.5e5
REFINED_SCALED_LENGTH = 3.0  # m/kg^(1/3): cells stay refined over the whole pulse length
BYTES_PER_CELL = 4000
CHECKPOINT_BYTES_PER_CELL = 600
RETAINED_CHECKPOINT_COUNT = 4


def estimate_cost(case: Case, settings: BlastFoamSettings) -> Cost:
    layout = plan_layout(case, settings)
    dimensions = 2 if layout.wedge else 3
    zone_diameter_cells = 2 * layout.zone.radius / layout.cell
    # On average over a run, the front covers 30% of the zone's cross-section.
    front_cell_count = zone_diameter_cells if layout.wedge else 0.3 * zone_diameter_cells**2
    if case.ground:
        front_cell_count *= 1.3  # The ground truncates the zone, but adds a reflected front.
    layer_count = (
        10
        + 4 * settings.amr.buffer_layers
        + REFINED_SCALED_LENGTH * case.scenario.mass_kg ** (1 / 3) / layout.cell
    )
    cell_count = math.prod(layout.counts) + front_cell_count * layer_count
    min_cell_size = layout.cell
    if case.structure is not None:
        min_cell_size = min(layout.cell, layout.background / 2 ** (settings.mesh.surface_level or 0))
        cell_count += (2 + settings.mesh.cells_between_levels) * case.structure.areas.sum() / min_cell_size**2
    if cell_count > settings.mesh.max_cells:
        raise StandoffError(
            f"Scenario {case.scenario.name} needs about {cell_count:.2g} cells in blastFoam, above "
            f"solver.blastfoam.mesh.max_cells ({settings.mesh.max_cells:,}). Use a coarser resolution."
        )
    time_step = settings.schemes.courant * min_cell_size / (dimensions * 2 * AIR_SOUND_SPEED)
    step_count = layout.end_time / time_step + 100 * dimensions * settings.mesh.charge_cells_per_radius
    record_bytes = 17 * len(layout.points) * step_count / settings.sample_every
    return Cost(
        core_seconds=cell_count * step_count / CELL_STEPS_PER_SECOND,
        memory_bytes=3e8 + cell_count * BYTES_PER_CELL,
        disk_bytes=cell_count * CHECKPOINT_BYTES_PER_CELL * RETAINED_CHECKPOINT_COUNT + record_bytes,
    )
