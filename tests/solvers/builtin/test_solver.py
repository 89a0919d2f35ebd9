import numpy as np
import pytest

from standoff.config import SolverSettings
from standoff.errors import CaseFailed, StandoffError
from standoff.physics.loads import extract_loads
from standoff.physics.materials import AIR_DENSITY, AIR_PRESSURE, MATERIALS
from standoff.solvers import create_solver
from standoff.solvers.builtin.backends.cpu import CpuBackend
from standoff.solvers.builtin.mesh.hierarchy import Hierarchy
from standoff.solvers.builtin.mesh.initial_conditions import compute_cell_volumes, create_charge_condition
from standoff.solvers.builtin.numerics.state import SPEED_UNIT_M_S
from standoff.solvers.builtin.planning.refinement import SourceCriterion
from standoff.solvers.builtin.planning.stages import plan_stages
from standoff.solvers.builtin.planning.targets import plan_targets

BLOCK = ([-4, -3, 0], [5, 6, 7])
WALLS = [
    ([-3, -3, 0], [-2, 3, 3]),
    ([2, -3, 0], [3, 3, 3]),
    ([-3, -3, 0], [3, -2, 3]),
    ([-3, 2, 0], [3, 3, 3]),
]
ROOF = ([-3, -3, 2], [3, 3, 3])


def initialize_first_stage(case):
    stage = plan_stages(case, plan_targets(case))[0]
    hierarchy = Hierarchy(CpuBackend(), stage.domain, MATERIALS["tnt"], SourceCriterion(case, stage))
    hierarchy.initialize_state(create_charge_condition(case))
    return hierarchy


@pytest.mark.parametrize("height", [0.0, 0.2, 0.5, 5.0])
@pytest.mark.parametrize("velocity", [(0, 0, 0), (0, 0, -700), (600, 200, -300)])
def test_charge_has_exact_mass_momentum_and_energy(create_case, height, velocity):
    level = initialize_first_stage(
        create_case(1000, (1, 2, height), [[40, 0, 0]], velocity, ground=True)
    ).active_levels[-1]
    state, frame = np.moveaxis(level.read_state(), 2, -1).astype(float), level.context.frame
    state[..., 4] -= 2.5 * (1 - state[..., 5] * AIR_DENSITY / 1630).clip(0)
    total = (state * compute_cell_volumes(level)[..., None]).sum(axis=(0, 1, 2, 3))
    total /= 2 if height == 0 and not frame.has_ground else 1
    assert total[5] * AIR_DENSITY == pytest.approx(1000, rel=1e-5)
    assert total[1:4] @ frame.basis * AIR_DENSITY * SPEED_UNIT_M_S == pytest.approx(
        1000 * np.array(velocity), abs=10
    )
    assert total[4] * AIR_PRESSURE == pytest.approx(
        1000 * (7e9 / 1630 + np.dot(velocity, velocity) / 2), rel=1e-4
    )


def test_non_finite_flow_fails_the_case(create_case):
    hierarchy = initialize_first_stage(create_case(1000, (0, 0, 0), [[40, 0, 0]]))
    coarse, fine = hierarchy.active_levels[-2:]
    state = coarse.read_state()
    state[0, 0, 4, 3] = np.nan
    coarse.write_state(state)
    with pytest.raises(CaseFailed, match="diverged"):
        hierarchy.regrid_level(fine)


@pytest.mark.parametrize("stop_fraction", [0.05, 0.5])
def test_resumed_case_equals_uninterrupted_case(create_case, build_solid, tmp_path, stop_fraction):
    case = create_case(
        300, (-30, -9, 4), [[-4, 1, 3], [5, 2, 3]], (500, 150, -70), build_solid(BLOCK), True, 0.25
    )
    solver, fractions = create_solver(SolverSettings()), []
    expected = solver.run_case(case, tmp_path)

    def interrupt_run(fraction):
        if fraction > stop_fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        create_solver(SolverSettings(checkpoint_minutes=1e-9)).run_case(
            case, tmp_path, progress=interrupt_run
        )
    resumed = solver.run_case(case, tmp_path, progress=fractions.append)
    assert fractions[0] > stop_fraction
    assert fractions == sorted(fractions)
    assert np.array_equal(resumed.overpressure_pa, expected.overpressure_pa, equal_nan=True)
    assert np.array_equal(resumed.peak_mesh_error, expected.peak_mesh_error)

    (checkpoint,) = tmp_path.iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes()[:-999])
    assert np.array_equal(
        solver.run_case(case, tmp_path).overpressure_pa, expected.overpressure_pa, equal_nan=True
    )
    solver.prune_case(tmp_path)
    assert not list(tmp_path.iterdir())


def test_sealed_probe_is_a_fault(create_case, build_solid, tmp_path):
    case = create_case(
        100,
        (-20, 0, 0),
        [[-3, 0, 1], [0, 0, 1]],
        structure=build_solid(*WALLS, ROOF),
        ground=True,
        resolution=0.3,
    )
    loads = extract_loads(create_solver(SolverSettings()).run_case(case, tmp_path))
    assert loads.faults == {1: "unfinished: the wave has not arrived"}


def test_contact_charge_is_refused(create_case, build_solid):
    with pytest.raises(StandoffError, match="contact charges"):
        create_solver(SolverSettings()).estimate_cost(
            create_case(1000, (-5, 0, 2), [[-4, 0, 2]], structure=build_solid(BLOCK))
        )


def test_burst_in_open_sided_room_is_refused(create_case, build_solid):
    case = create_case(1, (0, 0, 0), [[2, 0, 1]], structure=build_solid(*WALLS[1:], ROOF), ground=True)
    with pytest.raises(StandoffError, match="confined"):
        create_solver(SolverSettings()).estimate_cost(case)


@pytest.mark.parametrize(
    "parts", [WALLS, [([-3, -50, 0], [-2, 50, 8]), ([2, -50, 0], [3, 50, 8])]], ids=["courtyard", "street"]
)
def test_burst_under_open_sky_is_accepted(create_case, build_solid, parts):
    case = create_case(1, (0, 0, 0), [[2, 0, 1]], structure=build_solid(*parts), ground=True)
    assert create_solver(SolverSettings()).estimate_cost(case).core_seconds > 0


def test_oversized_grid_is_refused_before_the_run(create_case, build_solid):
    case = create_case(
        99, (-30, 0, 2), [[-4, -2, 1], [5, 5, 6]], structure=build_solid(BLOCK), resolution=1e-3
    )
    with pytest.raises(StandoffError, match=r"solver\.memory_gb"):
        create_solver(SolverSettings()).estimate_cost(case)
