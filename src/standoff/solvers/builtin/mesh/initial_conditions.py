"""Initial states of a hierarchy: the charge, or the flow of the previous, more symmetric stage."""

import math

import numpy as np

from standoff.physics.materials import AIR_DENSITY, AIR_PRESSURE, MATERIALS
from standoff.solvers.builtin.backends.cpu import compile_host_function
from standoff.solvers.builtin.backends.layout import (
    BLOCK_WIDTH,
    FULL_FRACTION,
    GEOMETRY_FIELD_COUNT,
    LINE_COUNT,
    VARIABLE_COUNT,
    WALL_RECORD,
    Array,
)
from standoff.solvers.builtin.mesh.hierarchy import Hierarchy, InitialCondition
from standoff.solvers.builtin.mesh.level import Level
from standoff.solvers.builtin.mesh.triangles import Vector, compute_dot_product
from standoff.solvers.builtin.numerics.state import AMBIENT_STATE, SPEED_UNIT_M_S
from standoff.solvers.builtin.planning.source import compute_charge_radius
from standoff.solvers.protocol import Case

_AMBIENT = np.array(AMBIENT_STATE, np.float32)


def compute_cell_centres(level: Level) -> Array:
    """Return grid coordinates in metres, shaped (block, i, j, k, axis)."""
    offsets = np.moveaxis(np.indices((level.plane_count, BLOCK_WIDTH, BLOCK_WIDTH)), 0, -1) + 0.5
    cells = level.coordinates[:, None, None, None] * BLOCK_WIDTH + offsets
    return cells * level.cell_size * level.context.frame.axis_mask


def compute_cell_volumes(level: Level) -> Array:
    """Return fluid volumes in cubic metres, shaped (block, i, j, k).

    The 8 copies of a 1-D cell share its shell.
    """
    dimension_count, size = level.context.frame.dimension_count, level.cell_size
    if dimension_count == 3:
        return _get_volume_fractions(level) * size**3
    radius = compute_cell_centres(level)[..., 1]
    return (
        2 * np.pi * radius * size**2
        if dimension_count == 2
        else 4 * np.pi * (radius**2 + size**2 / 12) * size / BLOCK_WIDTH
    )


def _get_volume_fractions(level: Level) -> Array:
    data = level.context.walls.records.data
    fractions = data[level.table[:, WALL_RECORD], : GEOMETRY_FIELD_COUNT * LINE_COUNT * BLOCK_WIDTH]
    return (
        fractions.reshape(-1, BLOCK_WIDTH, GEOMETRY_FIELD_COUNT, BLOCK_WIDTH, BLOCK_WIDTH)[:, :, 0]
        / FULL_FRACTION
    )


def create_charge_condition(case: Case) -> InitialCondition:
    """A sphere of products, burnt at constant volume, whose mass, momentum and energy are exact on the finest
    level.
    """
    jwl, radius = MATERIALS[case.source.material], compute_charge_radius(case)

    def compute_state(level: Level) -> Array:
        frame = level.context.frame
        centre = frame.transform_points(np.array(case.scenario.position, float))
        distances = np.linalg.norm(compute_cell_centres(level) - centre, axis=-1)
        filling = np.clip((radius - distances) / level.cell_size + 0.5, 0, 1)
        # A frame without the ground holds the mirror image of a surface burst too.
        has_image = case.ground and not frame.has_ground and case.scenario.position[2] == 0
        volume = case.scenario.mass_kg * (1 + has_image) / jwl.density
        filled_volume = math.fsum((filling * compute_cell_volumes(level)).ravel())
        fraction = filling[:, :, None] * (volume / filled_volume if filled_volume else 0)
        density, velocity = jwl.density / AIR_DENSITY, frame.basis @ case.scenario.velocity / SPEED_UNIT_M_S
        energy = jwl.energy_j_m3 / AIR_PRESSURE + density * (velocity @ velocity) / 2
        products = np.array([density, *density * velocity, energy, density])
        return fraction * products[:, None, None] + np.maximum(1 - fraction, 0) * _AMBIENT[:, None, None]

    return compute_state


@compile_host_function
def _interpolate_bilinearly(image: Array, radius: float, axial: float, state: Array) -> None:
    """Set `state` from `image[radius, axial, variable]`, whose cell corners are at whole numbers."""
    x, y = min(max(radius - 0.5, 0.0), len(image) - 1.0), min(max(axial - 0.5, 0.0), image.shape[1] - 1.0)
    i, j = int(x), int(y)
    next_i, next_j = min(i + 1, len(image) - 1), min(j + 1, image.shape[1] - 1)
    for variable in range(VARIABLE_COUNT):
        low = image[i, j, variable] + (y - j) * (image[i, next_j, variable] - image[i, j, variable])
        high = image[next_i, j, variable] + (y - j) * (
            image[next_i, next_j, variable] - image[next_i, j, variable]
        )
        state[variable] = low + (x - i) * (high - low)


@compile_host_function
def _upsample_image(coarse: Array, offset: float, fine: Array) -> None:
    """`offset` is the axial position of the fine image's first corner in the coarse image."""
    for i in range(len(fine)):
        for j in range(fine.shape[1]):
            _interpolate_bilinearly(coarse, (i + 0.5) / 2, (j + 0.5) / 2 + offset, fine[i, j])


@compile_host_function
def _remap_blocks(
    image: Array,
    first_axial: float,
    axis: Vector,
    burst: Vector,
    corners: Array,
    steps: Array,
    scale: float,
    state: Array,
) -> None:
    """Fill `state` from a symmetric flow. Each cell averages samples along the ray from the burst.

    Positions are world vectors from the source frame's origin, in cells of `image`. `corners` are the centres
    of the blocks' first cells, and `steps` has the unit vector of each target axis. A target cell is `scale`
    cells wide.
    """
    sample, total = np.empty(VARIABLE_COUNT), np.empty(VARIABLE_COUNT)
    sample_count = min(math.ceil(scale - 1e-6), 4)
    for block, i, j, k in np.ndindex(len(state), state.shape[1], BLOCK_WIDTH, BLOCK_WIDTH):
        x = corners[block, 0] + scale * (i * steps[0, 0] + j * steps[1, 0] + k * steps[2, 0])
        y = corners[block, 1] + scale * (i * steps[0, 1] + j * steps[1, 1] + k * steps[2, 1])
        z = corners[block, 2] + scale * (i * steps[0, 2] + j * steps[1, 2] + k * steps[2, 2])
        ray = x - burst[0], y - burst[1], z - burst[2]
        spacing = scale / sample_count / max(math.sqrt(compute_dot_product(ray, ray)), 1e-9)
        total[:] = 0
        for n in range(sample_count):
            shift = (n - (sample_count - 1) / 2) * spacing
            point = x + shift * ray[0], y + shift * ray[1], z + shift * ray[2]
            axial = compute_dot_product(point, axis)
            outward = point[0] - axial * axis[0], point[1] - axial * axis[1], point[2] - axial * axis[2]
            radius = math.sqrt(compute_dot_product(outward, outward))
            _interpolate_bilinearly(image, radius, axial - first_axial, sample)
            total[0], total[4], total[5] = total[0] + sample[0], total[4] + sample[4], total[5] + sample[5]
            for target in range(3):
                step = steps[target, 0], steps[target, 1], steps[target, 2]
                total[1 + target] += sample[2] * compute_dot_product(outward, step) / max(radius, 0.5)
                total[1 + target] += sample[3] * compute_dot_product(axis, step)
        for variable in range(VARIABLE_COUNT):
            state[block, i, variable, j, k] = total[variable] / sample_count


def _rasterize_levels(source: Hierarchy, burst: Array, radius: float) -> list[tuple[float, int, Array]]:
    """Return each level's cell size, first axial cell and dense image, out to `radius` from the burst."""
    frame = source.domain.frame
    images: list[tuple[float, int, Array]] = []
    axial = frame.transform_points(burst)[2]
    for level in source.active_levels:
        block_width = BLOCK_WIDTH * level.cell_size
        first, stop = (
            math.floor((axial - radius) / block_width) - 1,
            math.ceil((axial + radius) / block_width) + 1,
        )
        first, stop = (
            (0, 1) if frame.dimension_count == 1 else (max(first, 0) if frame.has_ground else first, stop)
        )
        shape = (math.ceil(radius / block_width) + 1) * BLOCK_WIDTH, (stop - first) * BLOCK_WIDTH
        image = np.tile(_AMBIENT, (*shape, 1))
        if images:
            _upsample_image(images[-1][2], first * BLOCK_WIDTH / 2 - images[-1][1], image)
        tiles = image.reshape(-1, BLOCK_WIDTH, stop - first, BLOCK_WIDTH, VARIABLE_COUNT)
        j, k = level.coordinates[:, 1], level.coordinates[:, 2] - first
        is_inside = (j < len(tiles)) & (k >= 0) & (k < stop - first)
        tiles[j[is_inside], :, k[is_inside]] = level.read_state()[is_inside, 0].transpose(0, 2, 3, 1)
        images.append((level.cell_size, first * BLOCK_WIDTH, image))
    return images


def create_remap_condition(source: Hierarchy, burst: Array, radius: float) -> InitialCondition:
    """The flow of a spherical or axisymmetric hierarchy, in which the air beyond `radius` from `burst` is
    ambient.
    """
    images, source_frame = _rasterize_levels(source, burst, radius), source.domain.frame

    def compute_state(level: Level) -> Array:
        frame = level.context.frame
        cell_size, first_axial, image = min(
            images, key=lambda item: abs(math.log(4 * item[0] / level.cell_size))
        )
        first_centres = (level.coordinates * BLOCK_WIDTH + 0.5) * level.cell_size
        state = np.empty(
            (len(first_centres), level.plane_count, VARIABLE_COUNT, BLOCK_WIDTH, BLOCK_WIDTH), np.float32
        )
        _remap_blocks(
            image,
            float(first_axial),
            tuple(source_frame.basis[2].tolist()),
            tuple(((burst - source_frame.origin) / cell_size).tolist()),
            (first_centres @ frame.basis + frame.origin - source_frame.origin) / cell_size,
            frame.basis,
            level.cell_size / cell_size,
            state,
        )
        if frame.dimension_count == 3:
            np.moveaxis(state, 2, -1)[_get_volume_fractions(level) == 0] = _AMBIENT
        return state

    return compute_state
