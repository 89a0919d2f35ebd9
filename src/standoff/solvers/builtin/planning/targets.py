"""The recorded points, the cell size that each one needs, and the grid's orientation."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from standoff.geometry import Probes, Structure
from standoff.solvers.builtin.planning.frames import Floats, Frame
from standoff.solvers.protocol import Case

REFERENCE_RESOLUTION = 0.04  # the default, at which constants are calibrated
_CLOSE_IN, _FAR_OUT = 5.0, 24.0  # scaled distances between which cells follow the cube root of the mass
# A point's cell size over that of the wave in transit, against the width of its face over the wave's length
# scale.
_RELATIVE_WIDTHS, _CELL_RATIOS = (0.04, 0.2, 0.7, 1.5, 2.5), (1 / 16, 0.3, 0.3, 0.45, 1.0)
# The largest such ratio against scaled distance: the reflection of a strong shock decays within a few cells.
_STRONG_DISTANCES, _STRONG_CELL_RATIOS = (2.5, 3.5), (0.5, 1.0)
# In levels. A point leaves the median's level only for a difference of 0.8, since levels are costly.
_ROUNDING_BIAS = 0.2
_TRANSIT_BIAS = 0.9  # in levels: the transit cell size is rounded up to a level
_TRANSIT_LOADING_RATIO = 2
_NEAR_FIELD = 1.9  # the scaled distance under which the positive phase is long beside the cells
_TANGENT_COUNT = 8
_CURVED_COSINE = 0.2
_EDGE_RANGE = 0.25  # over the wave's length scale: how far the vortex at an edge affects the impulse
_SIZE_FACTORS = np.array(sorted(np.linspace(0.94, 1.06, 121), key=lambda factor: abs(factor - 1)))


@dataclass(frozen=True, eq=False)
class Targets:
    """The probes, then the surface points. All cell sizes differ by powers of two.

    `cell_sizes` resolve each point's peak. `transit_cell_size` resolves the front in open air, and
    `loading_cell_size` the positive phase behind it.
    `edge_points` lie on the edges near the points, and `edge_owners` has the index of each one's point.
    """

    points: Floats
    normals: Floats
    cell_sizes: Floats
    transit_cell_size: float
    loading_cell_size: float
    frame: Frame
    edge_points: Floats
    edge_owners: NDArray[np.intp]


@lru_cache(maxsize=4)
def measure_faces(structure: Structure, probes: Probes, has_ground: bool) -> tuple[Floats, Floats]:
    """Return the two shortest chords of the surface through each point, and the offsets to its edges.

    A reflected wave clears over the chords. The offsets are shaped (point, direction, axis), with NaN where
    there is no edge.

    Rays run along the surface, just inside the solid. The distance to where a ray leaves, over the cosine
    there, is the distance to an edge on a flat face, and about the radius on a curved one. A point in the air
    gets infinity.
    """
    widths, on_surface = np.full((len(probes), 2), np.inf), probes.normals.any(axis=1)
    normals = probes.normals[on_surface]
    first = np.where(
        np.abs(normals[:, 2:]) < 0.999, np.cross(normals, (0, 0, 1)), np.cross(normals, (0, 1, 0))
    )
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    angles = 2 * np.pi * np.arange(_TANGENT_COUNT)[:, None, None] / _TANGENT_COUNT
    directions = (np.cos(angles) * first + np.sin(angles) * np.cross(normals, first)).reshape(-1, 3)
    origins = np.tile(probes.points[on_surface] - 1e-4 * normals + (0, 0, 1e-5), (_TANGENT_COUNT, 1))
    length = float(np.linalg.norm(np.ptp(structure.bounds, axis=0)))
    distances, faces = structure.cast_rays(origins, directions, length)
    cosines = np.einsum("nk,nk->n", structure.normals[faces], directions)
    is_edge = (cosines > 1e-6) & structure.get_exposed_faces(has_ground)[faces]
    # Between two facets of a curved face, rays leave at once. The thickness then stands for the diameter.
    thicknesses = structure.cast_rays(origins[: len(normals)], -normals, length)[0]
    min_edge_distances = np.where(cosines < _CURVED_COSINE, np.tile(thicknesses, _TANGENT_COUNT) / 4, 0)
    edge_distances = np.maximum(distances / np.maximum(cosines, 1e-6), min_edge_distances)
    forward, backward = np.where(is_edge, edge_distances, np.inf).reshape(2, _TANGENT_COUNT // 2, -1)
    widths[on_surface] = np.sort(forward + backward, axis=0)[:2].T
    offsets = np.full((len(probes), _TANGENT_COUNT, 3), np.nan)
    rays = np.where(is_edge, distances, np.nan)[:, None] * directions
    offsets[on_surface] = rays.reshape(_TANGENT_COUNT, -1, 3).swapaxes(0, 1)
    return widths, offsets[:, ::2]


def _orient_grid(case: Case, points: Floats, normals: Floats) -> Frame:
    """Align the grid with the commonest walls of the probes, so that moving or turning a site changes
    nothing.
    """
    burst = np.array(case.scenario.position, float)
    harmonics = (normals[:, 0] + 1j * normals[:, 1]) ** 4
    values, counts = np.unique(harmonics[np.abs(harmonics) > 0.5].round(6), return_counts=True)
    azimuth = (
        float(np.angle(harmonics[np.abs(harmonics - values[counts.argmax()]).argmin()])) / 4
        if len(values)
        else 0.0
    )
    basis = Frame.create_cartesian(burst, azimuth).basis
    origin = basis @ burst
    for axis, direction in enumerate(basis):
        planes = points[np.abs(normals @ direction) > 1 - 1e-9] @ direction
        if len(planes):
            _, first_indices, counts = np.unique(planes.round(6), return_index=True, return_counts=True)
            origin[axis] = planes[first_indices[counts == counts.max()].min()]
    origin[2] *= not case.ground
    return Frame.create_cartesian(origin @ basis, azimuth, case.ground)


def _fit_cells_to_walls(frame: Frame, points: Floats, normals: Floats, cell_sizes: Floats) -> float:
    """Return the factor on all cell sizes that brings cell faces nearest to the aligned walls of the probes.

    A wall inside a cell reflects from both of its faces, which lowers the peak of a short pulse.
    """
    rows, axes = np.nonzero(np.abs(normals @ frame.basis.T) > 1 - 1e-9)
    positions = frame.transform_points(points)[rows, axes] / cell_sizes[rows]
    scores = np.cos(2 * np.pi * positions / _SIZE_FACTORS[:, None]).sum(axis=1)
    return float(_SIZE_FACTORS[scores.round(6).argmax()])


def split_free_field(case: Case) -> list[tuple[NDArray[np.intp], Case]]:
    """Group the probes of a free field by distance, so that a symmetric stage carries the wave to each group.

    Return each group's probe indices and case. A case with a structure is one group.
    """
    probes = case.probes
    if case.structure is not None:
        return [(np.arange(len(probes)), case)]
    distances = np.linalg.norm(probes.points - case.scenario.position, axis=1)
    octaves = np.floor(np.log2(distances / distances.min()) + 1e-6)
    groups = [np.flatnonzero(octaves == octave) for octave in np.unique(octaves)]
    names = np.array(probes.names, object)
    return [
        (rows, replace(case, probes=Probes(tuple(names[rows]), probes.points[rows], probes.normals[rows])))
        for rows in groups
    ]


def plan_targets(case: Case) -> Targets:
    groups = [case.probes] if case.surface is None else [case.probes, case.surface]
    points, normals = np.concatenate([g.points for g in groups]), np.concatenate([g.normals for g in groups])
    scale, probe_count = case.scenario.mass_kg ** (1 / 3), len(case.probes)
    scaled_distances = np.linalg.norm(points - case.scenario.position, axis=1) / scale
    far_factors = np.sqrt(np.maximum(scaled_distances / _FAR_OUT, 1))
    wave_lengths = scale * np.minimum(scaled_distances / _CLOSE_IN, far_factors)
    widths, edge_offsets = np.full((len(points), 2), np.inf), np.empty((len(points), 0, 3))
    if case.structure is not None:
        faces = [measure_faces(case.structure, group, case.ground) for group in groups]
        widths, edge_offsets = map(np.concatenate, zip(*faces, strict=True))
    shortest, second = widths.T / np.sqrt(scale * wave_lengths)
    # Two short chords cross a thin member, which needs the smallest cells. Only one cuts off a corner.
    member_widths = np.minimum(second * math.cos(2 * math.pi / _TANGENT_COUNT) ** 2, _RELATIVE_WIDTHS[1])
    ratios = np.interp(np.maximum(shortest, member_widths), _RELATIVE_WIDTHS, _CELL_RATIOS)
    max_ratios = np.interp(scaled_distances, _STRONG_DISTANCES, _STRONG_CELL_RATIOS)
    ratios = np.where(normals.any(axis=1), np.minimum(ratios, max_ratios), ratios)
    sizes = case.resolution * wave_lengths * ratios
    unit = float(np.quantile(sizes[:probe_count], 0.5, method="lower"))
    levels = np.log2(sizes / unit)
    cell_sizes = unit * 2.0 ** np.trunc(levels + _ROUNDING_BIAS * np.sign(levels))
    transit_cell_size = unit * 2.0 ** math.floor(
        math.log2(case.resolution * scale * far_factors.min() / unit) + _TRANSIT_BIAS
    )
    if case.structure is not None:  # a site can surround the source, and then the whole front is in transit
        transit_cell_size = max(transit_cell_size, 2 * unit)
    loading_cell_size = _TRANSIT_LOADING_RATIO * transit_cell_size
    if case.structure is None:  # a front that enters an isolated finer patch overshoots by several percent
        transit_cell_size = cell_sizes[:] = unit
        loading_cell_size = _TRANSIT_LOADING_RATIO * unit * (2 if scaled_distances.min() < _NEAR_FIELD else 1)
    frame = _orient_grid(case, points[:probe_count], normals[:probe_count])
    factor = _fit_cells_to_walls(frame, points[:probe_count], normals[:probe_count], cell_sizes[:probe_count])
    is_near = np.linalg.norm(edge_offsets, axis=2) < _EDGE_RANGE * wave_lengths[:, None]
    edge_points, edge_owners = (points[:, None] + edge_offsets)[is_near], is_near.nonzero()[0]
    return Targets(
        points,
        normals,
        factor * cell_sizes,
        factor * transit_cell_size,
        factor * loading_cell_size,
        frame,
        edge_points,
        edge_owners,
    )
