"""Echoes, tunnels and rooms, against one uniform grid that has no refinement criteria to get wrong."""

from dataclasses import replace

import numpy as np
import pytest

from standoff.config import SolverSettings
from standoff.physics.loads import MESH_ERRORS, QUANTITIES, extract_loads
from standoff.physics.materials import MATERIALS
from standoff.solvers import create_solver
from standoff.solvers.builtin.backends.cpu import CpuBackend
from standoff.solvers.builtin.integrator.probe_recorder import ProbeRecorder
from standoff.solvers.builtin.integrator.symmetric_stages import run_symmetric_stages
from standoff.solvers.builtin.integrator.time_integrator import TimeIntegrator
from standoff.solvers.builtin.mesh.hierarchy import Hierarchy
from standoff.solvers.builtin.planning.domain import Domain
from standoff.solvers.builtin.planning.domain_of_dependence import WaveEstimate
from standoff.solvers.builtin.planning.stages import plan_stages
from standoff.solvers.builtin.planning.targets import plan_targets


def simulate_on_uniform_grid(case, cell_size, low, high, end_time_s):
    targets = plan_targets(case)
    flow = run_symmetric_stages(case, plan_stages(case, targets)[:-1])
    low, high = targets.frame.transform_points(np.array([low, high], float)) / (8 * cell_size)
    first = np.floor(low).astype(int)
    domain = Domain(targets.frame, cell_size, 1, first, np.ceil(high).astype(int) - first)
    hierarchy = Hierarchy(CpuBackend(), domain, MATERIALS["tnt"], None, case.structure.triangles)
    hierarchy.initialize_state(*flow)
    targets = replace(targets, cell_sizes=np.full(len(targets.points), cell_size))
    recorder = ProbeRecorder(hierarchy, targets, WaveEstimate(case), None)
    for _ in TimeIntegrator(hierarchy, on_synchronized=recorder.record_level).iterate_steps(end_time_s):
        pass
    return recorder.assemble_histories(flow.time_s)


@pytest.fixture
def compare_with_uniform_grid(create_case, build_solid, tmp_path):
    def run_both(mass, burst, points, parts, resolution, *grid):
        case = create_case(
            mass, burst, points, (0, 0, 0), build_solid(*parts), True, resolution, afterburn=False
        )
        results = []
        for histories in (
            create_solver(SolverSettings()).run_case(case, tmp_path),
            simulate_on_uniform_grid(case, *grid),
        ):
            loads = extract_loads(histories)
            assert not loads.faults
            peak_time_s = histories.time_s[np.nanargmax(histories.overpressure_pa, axis=1)]
            results.append(loads.columns | {"peak_time_s": peak_time_s})
        return results

    return run_both


def test_echo_from_building_gives_the_peak_behind_a_barrier(compare_with_uniform_grid):
    parts = ([0, -10, 0], [0.4, 10, 5]), ([12, -10, 0], [16, 10, 10])
    loads, expected = compare_with_uniform_grid(
        50, (-4, 0, 0), [[0.4, 0, 1]], parts, 0.08, 0.25, (-8, -12, 0), (14, 12, 12), 0.11
    )
    assert expected["peak_time_s"] > 0.06
    assert loads["peak_time_s"] == pytest.approx(expected["peak_time_s"], rel=0.02)
    # The uniform cells are larger than those at the probe, and so clip the peak.
    assert 1 < loads["peak_kpa"] / expected["peak_kpa"] < 1.3
    assert loads["impulse_pa_s"] == pytest.approx(expected["impulse_pa_s"], rel=0.1)
    for key, error_key in zip(QUANTITIES, MESH_ERRORS, strict=False):
        assert loads[key] * (1 + loads[error_key]) > expected[key]


def test_echo_from_distant_reflector_matches_the_image_source(simulate_loads, build_solid):
    """The reflector is 8 m/kg^(1/3) from the source, and a screen hides the probe from the direct wave."""
    screen, reflector = [([2, -6, 0], [2.3, 3, 4]), ([2.3, -3, 0], [5, -1, 3])], ([-2, 8, 0], [8, 8.5, 6])
    options = {"ground": True, "resolution": 0.1}
    echo = simulate_loads(
        1, (0, 0, 0), [[3.8, -1, 0.5]], structure=build_solid(*screen, reflector), **options
    )
    image = simulate_loads(1, (0, 16, 0), [[3.8, -1, 0.5]], structure=build_solid(*screen), **options)
    assert echo["peak_kpa"] > 0.85 * image["peak_kpa"]
    assert echo["peak_kpa"] * (1 + echo["peak_mesh_error"]) > image["peak_kpa"]


def test_tunnel_wave_keeps_the_air_that_drives_it(compare_with_uniform_grid):
    parts = ([0, -4, 0], [60, -3, 5]), ([0, 3, 0], [60, 4, 5]), ([0, -4, 4], [60, 4, 5])
    loads, expected = compare_with_uniform_grid(
        100, (-3, 0, 0), [[40, 3, 2]], parts, 0.1, 0.33, (-12, -10, 0), (60, 10, 10), 0.14
    )
    assert 0.95 < loads["peak_kpa"] / expected["peak_kpa"] < 1.1  # the uniform grid is coarse at the source
    for key in "impulse_pa_s", "arrival_ms":
        assert loads[key] == pytest.approx(expected[key], rel=0.05)


def test_room_behind_small_opening_gets_its_impulse_and_suction(compare_with_uniform_grid):
    front = ([0, -3, 0], [0.3, -0.5, 3]), ([0, 0.5, 0], [0.3, 3, 3]), ([0, -3, 0], [0.3, 3, 1])
    sides = ([0, -3, 0], [6, -2.7, 3]), ([0, 2.7, 0], [6, 3, 3]), ([5.7, -3, 0], [6, 3, 3])
    parts = *front, *sides, ([0, -3, 2], [0.3, 3, 3]), ([0, -3, 2.7], [6, 3, 3])
    points = [[0, 2, 1.5], [5.7, 0, 1.5], [3, 2.7, 1.5]]
    loads, expected = compare_with_uniform_grid(
        200, (-15, 0, 0), points, parts, 0.15, 0.25, (-22, -10, 0), (8, 10, 10), 0.12
    )
    assert loads["impulse_pa_s"] == pytest.approx(expected["impulse_pa_s"], rel=0.25)
    assert (loads["min_kpa"] < 0).all()
    assert (loads["negative_impulse_pa_s"] > 0).all()
