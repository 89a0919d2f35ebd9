"""The domain, cell sizes, refined zone and end time that a case needs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from standoff.config.blastfoam import BlastFoamSettings
from standoff.errors import StandoffError
from standoff.geometry import Structure, sample_surface_probes
from standoff.physics import empirical
from standoff.physics.materials import AIR_PRESSURE, AIR_SOUND_SPEED
from standoff.solvers.protocol import Case

type Points = NDArray[np.float64]

WEDGE_SLOPE = math.tan(math.radians(1))
WEDGE_VOLUME_FRACTION = WEDGE_SLOPE / math.pi
# Levels that may be added on the structure to resolve its thinnest wall.
MAX_THIN_WALL_LEVELS = 5


@dataclass(frozen=True)
class Cylinder:
    start: Points
    end: Points
    radius: float


@dataclass(frozen=True)
class Layout:
    """The template variable `layout`. Its attribute names are public.

    Coordinates are the user's in 3-D, and (radius, height, 0) on a wedge.
    """

    wedge: bool
    ground: bool
    source: Points
    velocity: Points
    points: Points
    low: Points
    high: Points
    counts: tuple[int, ...]
    background: float
    cell: float
    zone: Cylinder
    threshold: float
    end_time: float

    @property
    def point_in_air(self) -> Points:
        """A point in the top corner cell that lies on no cell face at any refinement level."""
        return self.high - self.background * np.array([0.3137, 0.2713, 0.1419])


def stack_sample_points(case: Case) -> tuple[Points, Points]:
    """Return the positions and normals of the probes, then of the surface points."""
    sets = [case.probes] if case.surface is None else [case.probes, case.surface]
    return np.vstack([probes.points for probes in sets]), np.vstack([probes.normals for probes in sets])


def _is_axisymmetric(case: Case) -> bool:
    return case.structure is None and not (case.ground and any(case.scenario.velocity[:2]))


def _project_onto_wedge(case: Case, points: Points) -> tuple[Points, Points, Points]:
    """Project the source, its velocity and `points`. The axis is z, or the velocity in free air."""
    source, velocity = np.array(case.scenario.position), np.array(case.scenario.velocity)
    is_axis_along_velocity = velocity.any() and not case.ground
    axis = velocity / np.linalg.norm(velocity) if is_axis_along_velocity else np.array([0.0, 0, 1])
    radii = np.linalg.norm(np.cross(points - source, axis), axis=1)
    vertical = np.array([0.0, 1, 0])
    projected = np.column_stack([radii, points @ axis, 0 * radii])
    return vertical * (source @ axis), vertical * (velocity @ axis), projected


def _compute_enclosing_cylinder(source: Points, targets: Points, margin: float) -> Cylinder:
    offsets = np.vstack([targets - source, np.zeros(3)])
    axis = (offsets[:-1].min(axis=0) + offsets[:-1].max(axis=0)) / 2
    axis = axis / np.linalg.norm(axis) if axis.any() else np.array([1.0, 0, 0])
    axial_offsets = offsets @ axis
    radius = np.linalg.norm(np.cross(offsets, axis), axis=1).max() + margin
    return Cylinder(
        source + axis * (axial_offsets.min() - margin), source + axis * (axial_offsets.max() + margin), radius
    )


def plan_layout(case: Case, settings: BlastFoamSettings) -> Layout:
    scenario, mass = case.scenario, case.scenario.mass_kg
    cell_size = case.resolution * (settings.mesh.scale_mass_kg or mass) ** (1 / 3)
    background_size = cell_size * 2**settings.amr.levels
    # Ground reflection makes the far field equal to that of twice the mass.
    length_scale = (2 * mass if case.ground else mass) ** (1 / 3)

    wedge = settings.mesh.free_field == "wedge" and _is_axisymmetric(case)
    source, velocity = np.array(scenario.position, dtype=float), np.array(scenario.velocity, dtype=float)
    points = stack_sample_points(case)[0]
    if wedge:
        source, velocity, points = _project_onto_wedge(case, points)
    vertical = 1 if wedge else 2

    # The longest path includes diffraction around the structure.
    targets, diffraction_length = points, 0.0
    if case.structure is not None:
        targets = np.vstack([points, case.structure.vertices])
        diffraction_length = 0.75 * float(np.linalg.norm(np.ptp(case.structure.vertices, axis=0)))
    image_source = source.copy()
    if case.ground:
        image_source[vertical] *= -1
        heights = np.maximum(targets[:, vertical], 0)
        fractions = source[vertical] / (source[vertical] + heights + 1e-9)
        reflection_points = image_source + (targets - image_source) * fractions[:, None]
        targets = np.vstack([targets, reflection_points])
    path_length = float(np.linalg.norm(points - image_source, axis=1).max()) + diffraction_length

    # Disturbances beyond influence_radius from the path arrive after the positive phase.
    arrival, duration, peak = _estimate_incident_wave(mass, path_length)
    influence_radius = math.sqrt(path_length * duration * AIR_SOUND_SPEED / 2)
    margin = max(
        settings.mesh.scaled_margin * length_scale, influence_radius + background_size, 2 * background_size
    )
    zone_margin = max(settings.amr.scaled_margin * length_scale, influence_radius, background_size)
    lower_cell_counts = np.ceil((np.maximum(source - targets.min(axis=0), 0) + margin) / background_size)
    low = source - lower_cell_counts * background_size
    if case.ground:
        low[vertical] = 0
    if wedge:
        low[0] = 0
    counts = np.ceil((np.maximum(source, targets.max(axis=0)) + margin - low) / background_size).astype(int)
    high = low + counts * background_size
    if wedge:
        counts[2], low[2], high[2] = 1, -high[0] * WEDGE_SLOPE, high[0] * WEDGE_SLOPE

    return Layout(
        wedge=wedge,
        ground=case.ground,
        source=source,
        velocity=velocity,
        points=points,
        low=low,
        high=high,
        counts=tuple(counts.tolist()),
        background=background_size,
        cell=cell_size,
        zone=_compute_enclosing_cylinder(source, targets, zone_margin),
        # The weakest front must exceed the threshold, or it would diffuse on unrefined cells.
        threshold=min(settings.amr.threshold, 0.05 * peak / AIR_PRESSURE),
        end_time=arrival + 1.5 * duration * length_scale / mass ** (1 / 3) + 6 * cell_size / AIR_SOUND_SPEED,
    )


def _estimate_incident_wave(mass_kg: float, path_length: float) -> tuple[float, float, float]:
    """Return arrival (s), duration (s) and peak (Pa) by Kingery-Bulmash, at sound speed beyond Z = 40."""
    cube_root = mass_kg ** (1 / 3)
    z = float(np.clip(path_length / cube_root, 3, 40))
    arrival = (
        cube_root * float(empirical.arrival(z)) / 1e3 + max(path_length - z * cube_root, 0) / AIR_SOUND_SPEED
    )
    peak = 1e3 * float(empirical.incident_peak.extrapolate(path_length / cube_root))
    return arrival, cube_root * float(empirical.duration(z)) / 1e3, peak


def select_surface_level(structure: Structure, layout: Layout, min_level: int) -> int:
    """Return the lowest level whose cells fit inside the walls: snappyHexMesh drops thinner walls."""
    surface = sample_surface_probes(structure, 500, layout.ground)
    for level in range(min_level, min_level + MAX_THIN_WALL_LEVELS + 1):
        interior_points = surface.points - surface.normals * layout.background / 2**level
        # Some points lie on a sharp edge or a sliver, where no cell fits at any level.
        if structure.contains_points(interior_points).mean() >= 0.98:
            return level
    raise StandoffError(
        f"The structure has walls thinner than {layout.background / 2**level:.3g} m, which blastFoam's mesh "
        "cannot resolve. Thicken them, raise solver.blastfoam.mesh.surface_level, or use the built-in solver."
    )
