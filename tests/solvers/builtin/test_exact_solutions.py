"""The kernels on bare grids, against exact solutions. Pressure and density are in units of ambient air."""

import numpy as np
import pytest
from scipy.optimize import brentq

from standoff.physics.materials import AIR_DENSITY, AIR_PRESSURE, MATERIALS
from standoff.solvers.builtin.backends.cpu import CpuBackend
from standoff.solvers.builtin.numerics.equation_of_state import compute_primitive, scale_jwl_coefficients
from standoff.solvers.builtin.numerics.state import Conserved


def solve_sod_problem(speed):
    """Return density and pressure at x / t, for (1, 1) on the left and (0.125, 0.1) on the right."""
    c = np.sqrt(1.4)

    def compute_shock_velocity(p):
        return (p - 0.1) * np.sqrt(2 / (2.4 * 0.125) / (p + 0.1 / 6))

    star = brentq(lambda p: 5 * c * (1 - p ** (1 / 7)) - compute_shock_velocity(p), 0.1, 1)
    u, shocked = compute_shock_velocity(star), 0.125 * (star / 0.1 + 1 / 6) / (star / 0.6 + 1)
    pressure = np.clip(np.maximum(5 / 6 - speed / c / 6, 0) ** 7, star, 1)
    is_ahead = speed > u * shocked / (shocked - 0.125)
    density = np.select([is_ahead, speed > u], [0.125, shocked], pressure ** (1 / 1.4))
    return density, np.where(is_ahead, 0.1, pressure)


@pytest.mark.parametrize("axis", range(3))
def test_sod_shock_tube_matches_exact_solution(create_grid, axis):
    def compute_flow(x):
        return np.where(x[..., axis] < 0, 1, 0.125), 0, np.where(x[..., axis] < 0, 1, 0.1)

    grid = create_grid(1 / 256, -np.eye(3)[axis] / 2, np.eye(3)[axis] / 2, compute_flow)
    flow, (density, pressure) = grid.advance_by(0.2), solve_sod_problem(grid.centres[..., axis] / 0.2)
    assert np.abs(flow.density - density).mean() < 0.003
    assert np.abs(flow.pressure - pressure).mean() < 0.002


@pytest.mark.parametrize(
    ("dimension_count", "cell_count", "tolerance"), [(1, 512, 0.01), (2, 128, 0.02), (3, 48, 0.04)]
)
def test_sedov_blast_matches_similarity_solution(
    monkeypatch, create_grid, dimension_count, cell_count, tolerance
):
    monkeypatch.setattr("standoff.solvers.builtin.integrator.time_integrator._MAX_PHYSICAL_SPEED", np.inf)

    def compute_flow(x):
        return (
            1,
            0,
            1
            + 0.4 * 1e5 * (np.linalg.norm(x, axis=-1) < 3.5 / cell_count) / (4.19 * (3.5 / cell_count) ** 3),
        )

    grid = create_grid(1 / cell_count, [-1] * 3, [1] * 3, compute_flow, dimension_count=dimension_count)
    energy = ((grid.advance_by(0).pressure - 1) / 0.4 * grid.volumes).sum()
    time = np.sqrt((0.8 / 1.033) ** 5 / energy)
    pressure, shock_pressure = grid.advance_by(time).pressure, (0.4 * 0.8 / time) ** 2 / 1.2
    swept_volume = grid.volumes[pressure > 0.3 * shock_pressure].sum()
    assert (3 * swept_volume / 4 / np.pi) ** (1 / 3) == pytest.approx(0.8, rel=tolerance)
    core_pressure = pressure[np.linalg.norm(grid.centres, axis=-1) < 0.3].mean()
    assert core_pressure == pytest.approx(0.3655 * shock_pressure, rel=2 * tolerance)


def test_sound_pulse_converges_at_second_order(create_grid):
    def compute_profile(s):
        return 5e-3 * s * np.exp(-((s / 0.2) ** 2))

    def compute_flow(x):
        radius = np.linalg.norm(x, axis=-1)
        return 1 + compute_profile(radius) / radius / 1.4, 0, 1 + compute_profile(radius) / radius

    def measure_error(cell_count):
        grid = create_grid(1 / cell_count, [-1] * 3, [1] * 3, compute_flow)
        radius = np.linalg.norm(grid.centres, axis=-1)
        expected = (compute_profile(radius - 0.4) + compute_profile(radius + 0.4)) / (2 * radius)
        return np.abs(grid.advance_by(0.4 / np.sqrt(1.4)).pressure - 1 - expected).mean()

    assert np.log2(measure_error(16) / measure_error(32)) > 1.9


def test_outer_boundary_does_not_reflect(create_grid):
    def compute_flow(x):
        excess = 0.05 * np.exp(-(((x[..., 0] - 64) / 8) ** 2))
        return 1 + excess / 1.4, 0, 1 + excess

    assert (
        np.abs(create_grid(1.0, [0, 0, 0], [128, 1, 1], compute_flow).advance_by(100).pressure - 1).max()
        < 5e-4
    )


@pytest.mark.parametrize("dimension_count", [1, 2, 3])
def test_refinement_boundary_conserves_mass_and_energy(create_grid, dimension_count):
    def compute_flow(x):
        return 1, 0, np.where(np.linalg.norm(x, axis=-1) < 3, 20.0, 1.0)

    grid = create_grid(
        1.0, [-32] * 3, [32] * 3, compute_flow, dimension_count=dimension_count, refined_sphere=((0, 0, 0), 5)
    )
    before, after = grid.advance_by(0), grid.advance_by(12)
    assert after.pressure[np.linalg.norm(grid.centres, axis=-1) > 14].max() > 1.05
    change = ((after.state - before.state) * grid.volumes[..., None]).sum(axis=(0, 1, 2, 3))
    assert np.abs(change[[0, 4]]).max() < 1e-4 * ((before.state[..., 4] - 2.5) * grid.volumes).sum()


def test_thread_count_and_simd_width_do_not_change_results(create_grid, build_solid):
    def compute_flow(x):
        return 1, 0, 1.5 + 0.5 * np.sin(x @ (0.9, 0.6, 0.4))

    block = build_solid(([-5, -4, -3], [6, 5, 4]), ground=False, angles_deg=(30, 20))
    serial, threaded, wide = (
        create_grid(
            1.0, [-32] * 3, [32] * 3, compute_flow, block, refined_sphere=((0, 0, 0), 9), backend=backend
        )
        .advance_by(3)
        .state
        for backend in (CpuBackend(1, 8), CpuBackend(3, 8), CpuBackend(1, 16))
    )
    assert np.array_equal(serial, threaded)
    assert np.abs(wide - serial).max() < 1e-4


@pytest.mark.parametrize("material", MATERIALS)
def test_products_follow_jwl_isentrope(material):
    jwl, volume, c = MATERIALS[material], np.geomspace(1, 500, 16), 1e9
    terms = (jwl.a, jwl.r1), (jwl.b, jwl.r2)
    energy = sum(k / r * np.exp(-r * volume) for k, r in terms) + c / jwl.omega * volume**-jwl.omega
    pressure = sum(k * np.exp(-r * volume) for k, r in terms) + c * volume ** -(1 + jwl.omega)
    modulus = sum(k * r * volume * np.exp(-r * volume) for k, r in terms)
    modulus += (1 + jwl.omega) * c * volume ** -(1 + jwl.omega)
    for n, density in enumerate(jwl.density / AIR_DENSITY / volume):
        state = Conserved(density, 0, 0, 0, energy[n] / volume[n] / AIR_PRESSURE, density)
        primitive = compute_primitive(state, scale_jwl_coefficients(jwl))
        assert primitive.pressure * AIR_PRESSURE == pytest.approx(pressure[n], rel=1e-4)
        assert primitive.sound_speed**2 * density * AIR_PRESSURE == pytest.approx(modulus[n], rel=1e-4)
