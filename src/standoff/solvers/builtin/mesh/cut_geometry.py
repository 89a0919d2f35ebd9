"""The volume fractions and apertures of one block's cells, and of one layer of cells around it.

Each cell face has 64 sample points, whose state is one bit of a mask. They form a rank-1 lattice, so an edge
or a gap along a grid line is resolved to 1/64 of a cell. Coordinates are in cells from the corner of the
padded block.
"""

from typing import NamedTuple

import numpy as np

from standoff.solvers.builtin.backends.cpu import compile_host_function
from standoff.solvers.builtin.backends.layout import FULL_FRACTION, PADDED_WIDTH, Array
from standoff.solvers.builtin.mesh.triangles import (
    TriangleIndex,
    Vector,
    collect_triangles,
    compute_dot_product,
    compute_unit_normal,
    get_corners,
    intersect_segment,
    is_visible,
    overlaps_cube,
    subtract_vectors,
)

SAMPLE_COUNT = 64
CENTRE_ANCHOR = 6 * SAMPLE_COUNT  # other anchors are a face's number times SAMPLE_COUNT, plus a sample
IS_CUT, IS_THIN, IS_OBLIQUE = 1, 2, 4  # cell flags. A thin cell holds surfaces that oppose each other
# The irrational offsets keep the samples off the edges of triangles that have round coordinates.
_LATTICE = (
    (np.outer(np.arange(SAMPLE_COUNT), (1, 19, 27)) + np.array([0, 9, 13])) % SAMPLE_COUNT + 0.5
) / SAMPLE_COUNT
_LATTICE += np.sqrt([2, 3, 5]) * 1e-4
_LAYER_COUNT = 16  # cross-sections per cell in the search for a throat
_PLANAR_COSINE, _OPPOSED_COSINE, _ALIGNED_COSINE = 0.9, -0.3, 1 - 1e-7
_MAX_COMPARED_TRIANGLES = 48
_MIN_VOLUME = 0.002
_MIN_CELL_LENGTH = 0.55  # volume over aperture, on an oblique wall


class CellGeometry(NamedTuple):
    """Arrays indexed by the cell (i, j, k) of the padded block, and by its face: twice the axis, plus 1 if
    high.
    """

    volumes: Array  # in units of 1 / FULL_FRACTION
    masks: Array  # int64 by face: the samples in the fluid that the cell represents
    throats: Array  # by face: the most samples that may count as open
    flags: Array
    anchors: Array  # a point in the fluid that the cell represents


@compile_host_function
def count_bits(mask: int) -> int:
    mask -= mask >> 1 & 0x5555555555555555
    mask = (mask & 0x3333333333333333) + (mask >> 2 & 0x3333333333333333)
    return ((mask + (mask >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56


@compile_host_function
def _order_by_axis(axis: int, along: float, first: float, second: float) -> Vector:
    """Arrange the coordinate along `axis` and the two that follow it cyclically as (x, y, z)."""
    if axis == 0:
        return along, first, second
    return (second, along, first) if axis == 1 else (first, second, along)


@compile_host_function
def get_anchor_point(anchor: int, i: int, j: int, k: int) -> Vector:
    if anchor == CENTRE_ANCHOR:
        return i + 0.5, j + 0.5, k + 0.5
    face, sample = divmod(anchor, SAMPLE_COUNT)
    x, y, z = _order_by_axis(face >> 1, float(face & 1), _LATTICE[sample, 0], _LATTICE[sample, 1])
    return i + x, j + y, k + z


@compile_host_function
def _rasterize_triangle(triangles: Array, n: int, axis: int, toggles: Array, solid_steps: Array) -> None:
    """Record where the sample rays along `axis` cross a triangle.

    Both outputs are indexed (first, second, along).

    `toggles` flips a ray's bit at the first face after the crossing. `solid_steps` is the difference of the
    solid volume fraction between consecutive cells.
    """
    a, b, c = get_corners(triangles, n)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    p, q = subtract_vectors(b, a), subtract_vectors(c, a)
    determinant = p[first] * q[second] - q[first] * p[second]
    if abs(determinant) < 1e-12:
        return
    sign = (1.0 if determinant < 0 else -1.0) / SAMPLE_COUNT  # positive where a ray enters the solid
    s_u, s_v, t_u, t_v = (
        q[second] / determinant,
        -q[first] / determinant,
        -p[second] / determinant,
        p[first] / determinant,
    )
    height_u, height_v = s_u * p[axis] + t_u * q[axis], s_v * p[axis] + t_v * q[axis]
    s_radius, t_radius = (abs(s_u) + abs(s_v)) / 2, (abs(t_u) + abs(t_v)) / 2
    sum_radius, height_radius = (abs(s_u + t_u) + abs(s_v + t_v)) / 2, (abs(height_u) + abs(height_v)) / 2
    for u in range(
        int(max(0.0, min(a[first], b[first], c[first]))),
        int(min(PADDED_WIDTH, max(a[first], b[first], c[first]) + 1)),
    ):
        for v in range(
            int(max(0.0, min(a[second], b[second], c[second]))),
            int(min(PADDED_WIDTH, max(a[second], b[second], c[second]) + 1)),
        ):
            du, dv = u + 0.5 - a[first], v + 0.5 - a[second]
            s, t, height = s_u * du + s_v * dv, t_u * du + t_v * dv, a[axis] + height_u * du + height_v * dv
            if (
                s < -s_radius
                or t < -t_radius
                or s + t > 1 + sum_radius
                or height - height_radius >= PADDED_WIDTH
            ):
                continue
            is_covered = s > s_radius and t > t_radius and s + t < 1 - sum_radius
            is_in_one_cell = max(np.floor(height - height_radius), -1) == max(
                np.floor(height + height_radius), -1
            )
            for sample in range(1 if is_covered and is_in_one_cell else SAMPLE_COUNT):
                bits, weight, position = -1, sign * SAMPLE_COUNT, height
                if not (is_covered and is_in_one_cell):
                    du, dv = _LATTICE[sample, 0] - 0.5, _LATTICE[sample, 1] - 0.5
                    sample_s, sample_t = s + s_u * du + s_v * dv, t + t_u * du + t_v * dv
                    bits, weight, position = 1 << sample, sign, height + height_u * du + height_v * dv
                    if sample_s < 0 or sample_t < 0 or sample_s + sample_t > 1 or position >= PADDED_WIDTH:
                        continue
                cell = int(max(position, 0.0))
                depth = max(position, 0.0) - cell
                toggles[u, v, cell + (position > 0)] ^= bits
                solid_steps[u, v, cell] += weight * (1 - depth)
                solid_steps[u, v, cell + 1] += weight * depth


@compile_host_function
def collect_upstream_triangles(
    index: TriangleIndex, cell_size: float, origin: Vector, axis: int, width: float
) -> Array:
    """Return the triangles that rays along `axis` can cross before the end of a cube at `origin`."""
    return collect_triangles(
        index, cell_size, origin, _order_by_axis(axis, -np.inf, 0.0, 0.0), (width, width, width)
    )


@compile_host_function
def _sample_solid(index: TriangleIndex, cell_size: float, origin: Vector, geometry: CellGeometry) -> None:
    """Fill `geometry.masks` and `geometry.volumes`, without regard to connectivity."""
    width = PADDED_WIDTH
    volumes = np.zeros((width, width, width))
    for axis in range(3):
        toggles, solid_steps = (
            np.zeros((width, width, width + 1), np.int64),
            np.zeros((width, width, width + 1)),
        )
        triangles = collect_upstream_triangles(index, cell_size, origin, axis, float(width))
        for n in range(len(triangles)):
            _rasterize_triangle(triangles, n, axis, toggles, solid_steps)
        for u in range(width):
            for v in range(width):
                mask, fluid = ~toggles[u, v, 0], 1.0
                for along in range(width):
                    i, j, k = _order_by_axis(axis, along, u, v)
                    geometry.masks[i, j, k, 2 * axis] = mask
                    mask ^= toggles[u, v, along + 1]
                    geometry.masks[i, j, k, 2 * axis + 1] = mask
                    fluid -= solid_steps[u, v, along]
                    volumes[i, j, k] += fluid / 3
    for i, j, k in np.ndindex(volumes.shape):
        volume = min(volumes[i, j, k], 1.0)
        geometry.volumes[i, j, k] = max(1, round(volume * FULL_FRACTION)) if volume > _MIN_VOLUME else 0


@compile_host_function
def _bin_triangles(triangles: Array) -> tuple[Array, Array, Array]:
    """Return linked lists of the triangles in each cell: the head by cell, and each node's triangle and
    successor.
    """
    heads = np.full((PADDED_WIDTH, PADDED_WIDTH, PADDED_WIDTH), -1)
    members: list[int] = []
    successors = []
    for n in range(len(triangles)):
        a, b, c = get_corners(triangles, n)
        low = [int(max(0.0, min(a[axis], b[axis], c[axis]))) for axis in range(3)]
        high = [int(min(PADDED_WIDTH, max(a[axis], b[axis], c[axis]) + 1)) for axis in range(3)]
        normal = compute_unit_normal(triangles, n)
        radius = (abs(normal[0]) + abs(normal[1]) + abs(normal[2])) / 2
        for i in range(low[0], high[0]):
            for j in range(low[1], high[1]):
                for k in range(low[2], high[2]):
                    centre = i + 0.5, j + 0.5, k + 0.5
                    distance = abs(compute_dot_product(subtract_vectors(centre, a), normal))
                    if distance < radius and overlaps_cube(triangles, n, centre, 0.5):
                        successors.append(heads[i, j, k])
                        heads[i, j, k] = len(members)
                        members.append(n)
    return heads, np.array(members), np.array(successors)


@compile_host_function
def _classify_surfaces(triangles: Array, members: Array, count: int) -> int:
    """Return the flags of a cell that holds the first `count` of `members`."""
    if count > _MAX_COMPARED_TRIANGLES:
        members = members[: count : -(-count // _MAX_COMPARED_TRIANGLES)]
    flags, is_planar = IS_CUT | (IS_THIN if count > _MAX_COMPARED_TRIANGLES else 0), True
    for n in range(min(count, len(members))):
        normal = compute_unit_normal(triangles, members[n])
        if max(abs(normal[0]), abs(normal[1]), abs(normal[2])) < _ALIGNED_COSINE:
            flags |= IS_OBLIQUE
        for other in range(n):
            cosine = compute_dot_product(normal, compute_unit_normal(triangles, members[other]))
            is_planar &= abs(cosine) > _PLANAR_COSINE
            flags |= IS_THIN if cosine < _OPPOSED_COSINE else 0
    return flags if is_planar else flags & ~IS_OBLIQUE


@compile_host_function
def _find_root(parents: Array, node: int) -> int:
    while parents[node] != node:
        node = parents[node]
    return node


@compile_host_function
def _get_lattice_weight(sample: int) -> float:
    """Each interior point counts as 1, less a little, so that the low side wins every tie."""
    return 1 - 1e-4 * (_LATTICE[sample, 0] + _LATTICE[sample, 1] + _LATTICE[sample, 2])


@compile_host_function
def _keep_largest_component(triangles: Array, geometry: CellGeometry, i: int, j: int, k: int) -> bool:
    """If a thin wall splits the cell, treat all but the largest fluid part as solid.

    Return whether it does.
    """
    masks = geometry.masks[i, j, k]
    fluid = [anchor for anchor in range(CENTRE_ANCHOR) if masks[anchor >> 6] >> (anchor & 63) & 1]
    parents, is_seen, seeds = np.arange(CENTRE_ANCHOR), np.zeros(CENTRE_ANCHOR, np.bool_), []
    for seed in fluid:
        if not is_seen[seed]:
            seeds.append(seed)
            ray_origin = get_anchor_point(seed, i, j, k)
            for anchor in fluid:
                if is_visible(triangles, ray_origin, get_anchor_point(anchor, i, j, k)):
                    is_seen[anchor] = True
                    parents[_find_root(parents, anchor)] = _find_root(parents, seed)
    for anchor in fluid:  # the rays through a narrow gap, which the seeds may not see through
        opposite = anchor ^ SAMPLE_COUNT
        if (
            is_seen[opposite]
            and _find_root(parents, anchor) != _find_root(parents, opposite)
            and is_visible(triangles, get_anchor_point(anchor, i, j, k), get_anchor_point(opposite, i, j, k))
        ):
            parents[_find_root(parents, opposite)] = _find_root(parents, anchor)
    sizes, component_count = np.zeros(CENTRE_ANCHOR), 0
    for seed in seeds:
        component_count += sizes[_find_root(parents, seed)] == 0
        sizes[_find_root(parents, seed)] = 1e-6
    if component_count < 2:
        return False
    for sample in range(SAMPLE_COUNT):
        point = i + _LATTICE[sample, 0], j + _LATTICE[sample, 1], k + _LATTICE[sample, 2]
        for seed in seeds:
            if is_visible(triangles, get_anchor_point(seed, i, j, k), point):
                sizes[_find_root(parents, seed)] += _get_lattice_weight(sample)
                break
    largest = sizes.argmax()
    for anchor in fluid:
        if _find_root(parents, anchor) != largest:
            masks[anchor >> 6] ^= 1 << (anchor & 63)
    geometry.volumes[i, j, k] = min(
        geometry.volumes[i, j, k], round(sizes[largest]) * FULL_FRACTION // SAMPLE_COUNT
    )
    return True


@compile_host_function
def _move_throat_to_face(triangles: Array, geometry: CellGeometry, i: int, j: int, k: int, axis: int) -> None:
    """If the cell is narrower inside than at both faces along `axis`, give the nearer face that area."""
    masks, span = geometry.masks[i, j, k], _order_by_axis(axis, 1.0, 0.0, 0.0)
    open_counts, first_crossing, last_crossing = np.zeros(_LAYER_COUNT, np.int64), 1.0, 0.0
    for sample in range(SAMPLE_COUNT):
        start = get_anchor_point(2 * axis * SAMPLE_COUNT + sample, i, j, k)
        solid_layers, crossed_layers = (masks[2 * axis] >> sample & 1) - 1, 0
        for n in range(len(triangles)):
            position = intersect_segment(triangles, n, start, span)
            if position >= 0:
                first_crossing, last_crossing = min(first_crossing, position), max(last_crossing, position)
                solid_layers ^= -1 << int(position * _LAYER_COUNT)
                crossed_layers |= 1 << int(position * _LAYER_COUNT)
        for layer in range(_LAYER_COUNT):
            open_counts[layer] += 1 - ((solid_layers | crossed_layers) >> layer & 1)
    if open_counts.min() + 2 < min(count_bits(masks[2 * axis]), count_bits(masks[2 * axis + 1])):
        low_side_excess = 0.0
        for sample in range(SAMPLE_COUNT):
            position = _LATTICE[sample, axis]
            low_side_excess += _get_lattice_weight(sample) * (
                int(position < first_crossing) - int(position > last_crossing)
            )
        geometry.throats[i, j, k, 2 * axis + (low_side_excess > 0)] = open_counts.min()


@compile_host_function
def _enlarge_small_cell(geometry: CellGeometry, i: int, j: int, k: int) -> None:
    """Raise the volume of a cell on an oblique wall towards each aperture through which the tangential flow
    passes.

    The part of an aperture that is too large for the volume carries only the slip flux, which has no acoustic
    dissipation: a shock that grazes the wall would overshoot by half.
    """
    counts = [count_bits(mask) for mask in geometry.masks[i, j, k]]
    squared_areas = [(counts[2 * axis + 1] - counts[2 * axis]) ** 2 for axis in range(3)]
    for axis in range(3):
        tangential = np.sqrt(1 - squared_areas[axis] / max(sum(squared_areas), 1))
        aperture = max(counts[2 * axis], counts[2 * axis + 1]) * FULL_FRACTION / SAMPLE_COUNT
        geometry.volumes[i, j, k] = max(
            geometry.volumes[i, j, k], round(aperture * min(tangential, _MIN_CELL_LENGTH))
        )


@compile_host_function
def _choose_anchor(geometry: CellGeometry, i: int, j: int, k: int) -> int:
    """Return the most central fluid sample of the cell's most open face."""
    best_face, best_count = 0, -1
    for face in range(6):
        count = min(count_bits(geometry.masks[i, j, k, face]), geometry.throats[i, j, k, face])
        if count > best_count:
            best_face, best_count = face, count
    mask, anchor, least_distance = geometry.masks[i, j, k, best_face], CENTRE_ANCHOR, 1.0
    for sample in range(SAMPLE_COUNT):
        distance = (_LATTICE[sample, 0] - 0.5) ** 2 + (_LATTICE[sample, 1] - 0.5) ** 2
        if mask >> sample & 1 and distance < least_distance:
            anchor, least_distance = best_face * SAMPLE_COUNT + sample, distance
    return anchor


@compile_host_function
def compute_cell_geometry(
    index: TriangleIndex, cell_size: float, origin: Vector, triangles: Array
) -> CellGeometry:
    """`origin` is the padded block's corner in cells, and `triangles` are those near it, relative to that
    corner.
    """
    shape = (PADDED_WIDTH, PADDED_WIDTH, PADDED_WIDTH)
    geometry = CellGeometry(
        np.empty(shape, np.int64),
        np.empty((*shape, 6), np.int64),
        np.full((*shape, 6), SAMPLE_COUNT, np.uint8),
        np.zeros(shape, np.uint8),
        np.full(shape, CENTRE_ANCHOR, np.uint16),
    )
    _sample_solid(index, cell_size, origin, geometry)
    heads, members, successors = _bin_triangles(triangles)
    selected = np.empty(len(triangles), np.int64)
    for i, j, k in np.ndindex(shape):
        node, count = heads[i, j, k], 0
        while node >= 0:
            selected[count], node, count = members[node], successors[node], count + 1
        if count == 0:
            continue
        geometry.flags[i, j, k] = _classify_surfaces(triangles, selected, count)
        if geometry.flags[i, j, k] & IS_THIN and geometry.volumes[i, j, k] > 0:
            cell_triangles = triangles[selected[:count]]
            if not _keep_largest_component(cell_triangles, geometry, i, j, k):
                for axis in range(3):
                    _move_throat_to_face(cell_triangles, geometry, i, j, k, axis)
        if geometry.flags[i, j, k] & IS_OBLIQUE and geometry.volumes[i, j, k] > 0:
            _enlarge_small_cell(geometry, i, j, k)
        geometry.anchors[i, j, k] = _choose_anchor(geometry, i, j, k)
    return geometry
