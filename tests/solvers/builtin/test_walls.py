"""Cut cells on bare grids. Pressure and density are in units of ambient air."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from standoff.geometry import Structure


def create_shock(pressure, direction, position):
    """Return the flow of a plane shock along `direction`, by Rankine-Hugoniot, and its speed."""
    density = (6 * pressure + 1) / (pressure + 6)
    speed = np.sqrt((pressure - 1) * (1 - 1 / density))

    def compute_flow(x):
        weight = np.clip(0.5 + position - x @ direction, 0, 1)
        return 1 + weight * (density - 1), weight[..., None] * speed * direction, 1 + weight * (pressure - 1)

    return compute_flow, speed * density / (density - 1)


def rotate_vector(vector, angles_deg):
    return Rotation.from_euler("zy", angles_deg, degrees=True).apply(vector)


@pytest.mark.parametrize(("angles_deg", "thickness"), [((0, 0), 3), ((30, 20), 3), ((30, 20), 0.2)])
def test_closed_box_conserves_mass_and_energy(create_grid, build_solid, angles_deg, thickness):
    half_widths = np.array([11, 9.3, 8])
    inner, outer = (
        build_solid(((-size).tolist(), size.tolist()), ground=False, angles_deg=angles_deg)
        for size in (half_widths, half_widths + thickness)
    )
    box = Structure(
        np.vstack([outer.vertices, inner.vertices]),
        np.vstack([outer.faces, inner.faces[:, ::-1] + len(outer.vertices)]),
    )

    def compute_flow(x):
        return 1, 0, np.where(np.linalg.norm(x - (4, 2, -1), axis=-1) < 3.5, 30.0, 1.0)

    grid = create_grid(1.0, [-24] * 3, [24] * 3, compute_flow, box)
    before, after = grid.advance_by(0), grid.advance_by(100)
    change = ((after.state - before.state) * grid.volumes[..., None]).sum(axis=(0, 1, 2, 3))
    assert np.abs(change[[0, 4]]).max() < 1e-4 * ((before.state[..., 4] - 2.5) * grid.volumes).sum()
    assert np.abs(after.pressure[np.linalg.norm(grid.centres, axis=-1) > 18] - 1).max() < 1e-5


@pytest.mark.parametrize("angles_deg", [(0, 0), (30, 0), (25, 40)])
@pytest.mark.parametrize("incident", [1.3, 5.0])
def test_subcell_wall_reflects_by_rankine_hugoniot_without_leaking(
    create_grid, build_solid, angles_deg, incident
):
    wall = build_solid(([0.1, -99, -99], [0.15, 99, 99]), ground=False, angles_deg=angles_deg)
    normal = rotate_vector([1, 0, 0], angles_deg)
    grid = create_grid(1.0, [-40] * 3, [40] * 3, create_shock(incident, normal, -3)[0], wall)
    pressure, depth, radius = (
        grid.advance_by(10).pressure,
        grid.centres @ normal,
        np.linalg.norm(grid.centres, axis=-1),
    )
    reflected = incident * (8 * incident - 1) / (incident + 6)
    assert pressure[(depth > -1.5) & (depth < -0.3) & (radius < 6)] - 1 == pytest.approx(
        reflected - 1, rel=0.02
    )
    assert np.abs(pressure[(depth > 0.3) & (radius < 20)] - 1).max() < 1e-5


def test_uniform_flow_along_oblique_wall_stays_uniform(create_grid, build_solid):
    wall = build_solid(([0.1, -99, -99], [99, 99, 99]), ground=False, angles_deg=(20, 0))
    velocity = 0.6 * rotate_vector([0, 1, 0], (20, 0))
    grid = create_grid(1.0, [-32, -32, 0], [32, 32, 8], lambda x: (1, velocity, np.ones(x.shape[:-1])), wall)
    is_central = np.abs(grid.centres).max(axis=-1) < 14
    assert np.abs(grid.advance_by(8).pressure[is_central] - 1).max() < 0.02  # apertures have 64 samples


@pytest.mark.parametrize("angle_deg", [10, 25, 45])
def test_grazing_shock_does_not_overshoot_on_oblique_wall(create_grid, build_solid, angle_deg):
    wall = build_solid(([0.3, -299, -99], [90, 299, 99]), ground=False, angles_deg=(angle_deg, 0))
    flow, speed = create_shock(1.15, rotate_vector([0, 1, 0], (angle_deg, 0)), -25)
    grid = create_grid(1.0, [-64, -64, 0], [64, 64, 8], flow, wall)
    is_near = (np.linalg.norm(grid.centres[..., :2], axis=-1) < 12) & (grid.volumes > 0.3)
    assert grid.advance_by(30 / speed).pressure[is_near].max() - 1 == pytest.approx(0.15, rel=0.05)


def test_strong_shock_into_crease_stays_bounded(create_grid, build_solid):
    first, second = ([0, 0, -99], [99, 60, 99]), ([0, -60, -99], [99, 0, 99])
    halves = [
        build_solid(box, ground=False, angles_deg=(angle, 0)) for box, angle in ((first, 37), (second, 7))
    ]
    vertices, faces = (
        [half.vertices for half in halves],
        [halves[0].faces, halves[1].faces + len(halves[0].vertices)],
    )
    crease = Structure(np.vstack(vertices) + np.array([0.3, 0.2, 0]), np.vstack(faces))
    flow, _ = create_shock(4.0, -rotate_vector([1, 0, 0], (22, 0)), -30)
    grid = create_grid(1.0, [-8, -8, 0], [64, 48, 8], flow, crease)
    is_inside = np.abs(np.degrees(np.arctan2(grid.centres[..., 1], grid.centres[..., 0])) - 22) < 15
    peaks = [grid.advance_by(10).pressure[is_inside].max() for _ in range(12)]
    assert max(peaks) > 10  # above the normal reflection, 12.4, at the focus
    assert max(peaks[-4:]) < 0.9 * max(peaks)


@pytest.mark.parametrize("seed", range(3))
def test_choked_slot_flow_matches_orifice_formula_at_any_position(create_grid, build_solid, seed):
    x, z = np.random.default_rng(seed).uniform(0.05, 0.75, 2).tolist()
    wall = build_solid(
        ([x, -99, -99], [x + 0.1, 99, z]), ([x, -99, z + 0.2], [x + 0.1, 99, 99]), ground=False
    )

    def compute_flow(points):
        pressure = np.where(points[..., 0] < (0 if x < 0.45 else 1), 3.0, 1.0)
        return pressure, 0, pressure

    grid = create_grid(1.0, [-40, 0, -40], [40, 8, 40], compute_flow, wall)
    before, after = grid.advance_by(5), grid.advance_by(15)
    mass = ((after.density - before.density) * grid.volumes)[grid.centres[..., 0] > 1].sum()
    ideal_nozzle = 0.579 * 3 * np.sqrt(1.4) * 0.2 * 8 * 15
    assert 0.65 < mass / ideal_nozzle < 0.95  # the discharge coefficient of a sharp slot


def test_residual_flow_along_cylinder_stays_small(create_grid, build_solid):
    """Without the shear stress in cut cells, the pressures differ by a tenth after these 1,000 steps."""
    tank = build_solid(
        {"cylinder": {"from": [-99, 23.64, 2.19], "to": [99, 23.64, 2.19], "radius": 4.378}}, ground=False
    )
    generator = np.random.default_rng(0)

    def compute_flow(x):
        return 1, generator.normal(0, 0.02, x.shape), np.ones(x.shape[:-1])

    grid = create_grid(1.0, [0, 8, -8], [24, 40, 16], compute_flow, tank)
    is_central = (np.abs(grid.centres[..., 0] - 12) < 8) & (grid.volumes > 0) & (grid.volumes < 1)
    assert np.ptp(grid.advance_by(500).pressure[is_central]) < 0.015
