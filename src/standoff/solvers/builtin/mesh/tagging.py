"""Selecting the blocks of the next finer level from the indicators of a level."""

import numpy as np

from standoff.solvers.builtin.backends.cpu import compile_host_function
from standoff.solvers.builtin.backends.layout import Array
from standoff.solvers.builtin.mesh.block_keys import decode_key, encode_key, find_key
from standoff.solvers.builtin.planning.refinement import RefinementZones


@compile_host_function
def _compute_squared_distance(centres: Array, zone: int, i: int, j: int, k: int) -> float:
    """Return the squared distance from a zone's centre to a child block."""
    x, y, z = centres[zone, 0], centres[zone, 1], centres[zone, 2]
    return max(0.0, i - x, x - i - 1) ** 2 + max(0.0, j - y, y - j - 1) ** 2 + max(0.0, k - z, z - k - 1) ** 2


@compile_host_function
def _compute_child_maxima(
    keys: Array, indicators: Array, row: int, dimension_count: int, maxima: Array
) -> None:
    """Fill `maxima[child, indicator]` with the maximum over the child and one group of cells around it."""
    i, j, k = decode_key(keys[row])
    reach_i, reach_k = int(dimension_count == 3), int(dimension_count >= 2)
    maxima[:] = 0
    for di in range(-reach_i, reach_i + 1):
        for dj in range(-1, 2):
            for dk in range(-reach_k, reach_k + 1):
                neighbour = find_key(keys, encode_key(i + di, j + dj, k + dk))
                for child in range(8 * (neighbour >= 0)):
                    a, b, c = (
                        2 * (child >> 2) - 4 * di,
                        2 * (child >> 1 & 1) - 4 * dj,
                        2 * (child & 1) - 4 * dk,
                    )
                    first, second = maxima[child, 0], maxima[child, 1]
                    for x in range(max(a - 1, 0), min(a + 3, 4)):
                        for y in range(max(b - 1, 0), min(b + 3, 4)):
                            for z in range(max(c - 1, 0), min(c + 3, 4)):
                                first = max(first, indicators[neighbour, 0, x, y, z])
                                second = max(second, indicators[neighbour, 1, x, y, z])
                    maxima[child, 0], maxima[child, 1] = first, second


@compile_host_function
def _filter_zones(
    zones: Array, centres: Array, max_radii: Array, block: tuple[int, ...], axis_count: int
) -> Array:
    """Return the `zones` that reach a block, as measured along the first `axis_count` axes."""
    result, count = np.empty_like(zones), 0
    for zone in zones:
        squared_distance = 0.0
        for axis in range(axis_count):
            squared_distance += max(abs(centres[zone, axis] - 2 * block[axis] - 1) - 1, 0.0) ** 2
        result[count] = zone
        count += squared_distance <= max_radii[zone] ** 2
    return result[:count]


@compile_host_function
def select_child_keys(keys: Array, indicators: Array, dimension_count: int, zones: RefinementZones) -> Array:
    """Return the children in which an indicator reaches the threshold of a zone within its radius.

    Lengths are in child blocks, and a negative radius disables a criterion.
    """
    centres, radii, thresholds, site_margins, site_bounds = zones
    max_radii, maxima = np.maximum(radii[:, 0], radii[:, 1]), np.empty((8, 2), np.float32)
    selected, all_zones = [], np.arange(len(centres))
    plane_zones = column_zones = all_zones
    for row in range(len(keys)):
        # The keys are sorted, so the zones of a plane and of a column of blocks are found once.
        block, previous = decode_key(keys[row]), decode_key(keys[row - 1])
        if row == 0 or block[0] != previous[0]:
            plane_zones = _filter_zones(all_zones, centres, max_radii, block, 1)
        if row == 0 or block[:2] != previous[:2]:
            column_zones = _filter_zones(plane_zones, centres, max_radii, block, 2)
        block_zones = _filter_zones(column_zones, centres, max_radii, block, 3)
        if not len(block_zones):
            continue
        _compute_child_maxima(keys, indicators, row, dimension_count, maxima)
        least_amplitude = least_curvature = np.inf
        for zone in block_zones:
            least_amplitude = min(least_amplitude, thresholds[zone, 0] if radii[zone, 0] >= 0 else np.inf)
            least_curvature = min(least_curvature, thresholds[zone, 1] if radii[zone, 1] >= 0 else np.inf)
        for child in range(8):
            if (child & 4 and dimension_count < 3) or (child & 1 and dimension_count < 2):
                continue
            amplitude, curvature = maxima[child, 0], maxima[child, 1]
            if amplitude < least_amplitude and curvature < least_curvature:
                continue
            a, b, c = 2 * block[0] + (child >> 2), 2 * block[1] + (child >> 1 & 1), 2 * block[2] + (child & 1)
            site_distance = 0.0
            for axis, start in enumerate((a, b, c)):
                site_distance = max(
                    site_distance, site_bounds[0, axis] - start - 1, start - site_bounds[1, axis]
                )
            for zone in block_zones:
                radius = max(
                    radii[zone, 0] if amplitude >= thresholds[zone, 0] else -1.0,
                    radii[zone, 1] if curvature >= thresholds[zone, 1] else -1.0,
                )
                is_active = radius >= 0 and site_distance <= site_margins[zone]
                if is_active and _compute_squared_distance(centres, zone, a, b, c) <= radius * radius:
                    selected.append(encode_key(a, b, c))
                    break
    return np.array(selected)
