from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from standoff.config import SolverSettings, SourceSettings, load_config
from standoff.geometry import Probes, Structure, build_structure
from standoff.physics.loads import extract_loads
from standoff.physics.materials import MATERIALS
from standoff.scenarios import Scenario
from standoff.solvers import Case, create_solver
from standoff.solvers.builtin.backends.cpu import CpuBackend
from standoff.solvers.builtin.integrator.time_integrator import TimeIntegrator
from standoff.solvers.builtin.mesh.hierarchy import Hierarchy
from standoff.solvers.builtin.mesh.initial_conditions import compute_cell_centres, compute_cell_volumes
from standoff.solvers.builtin.numerics.state import AMBIENT_STATE, SPEED_UNIT_M_S
from standoff.solvers.builtin.planning.domain import Domain
from standoff.solvers.builtin.planning.frames import Frame
from standoff.solvers.builtin.planning.refinement import RefinementZones

FRAMES = {
    1: Frame.create_spherical((0, 0, 0)),
    2: Frame.create_axisymmetric((0, 0, 0), (0, 0, 1)),
    3: Frame.create_cartesian((0, 0, 0)),
}


class BareGrid:
    """A hierarchy without a case. `initial_flow` maps cell centres to density, velocity and pressure."""

    def __init__(
        self,
        cell_size,
        low,
        high,
        initial_flow,
        structure=None,
        dimension_count=3,
        refined_sphere=None,
        backend=None,
    ):
        frame = FRAMES[dimension_count]
        first = np.floor(np.where(frame.mirrors, 0, low) * frame.axis_mask / 8 / cell_size).astype(int)
        counts = np.maximum(np.ceil(high * frame.axis_mask / 8 / cell_size).astype(int) - first, 1)
        domain = Domain(frame, cell_size, 2 if refined_sphere else 1, first, counts)

        def select_zones(cell_size, time_s):
            centre, radius = refined_sphere
            centres, radii = np.array([centre], float), np.array([[radius, -1.0]])
            return RefinementZones(centres, radii, np.zeros((1, 2)), np.array([np.inf]), np.zeros((2, 3)))

        def compute_state(level):
            density, velocity, pressure = initial_flow(compute_cell_centres(level))
            state = np.zeros((*pressure.shape, 6))
            state[..., 0] = density
            state[..., 1:4] = state[..., :1] * velocity
            state[..., 4] = pressure / 0.4 + (state[..., 1:4] ** 2).sum(axis=-1) / state[..., 0] / 2
            state[compute_cell_volumes(level) == 0] = AMBIENT_STATE
            return np.moveaxis(state, -1, 2)

        triangles = None if structure is None else structure.triangles
        self.hierarchy = Hierarchy(backend or CpuBackend(), domain, MATERIALS["tnt"], select_zones, triangles)
        self.hierarchy.initialize_state(compute_state)
        self.base = self.hierarchy.levels[0]
        self.centres, self.volumes = compute_cell_centres(self.base), compute_cell_volumes(self.base)

    def advance_by(self, duration):
        """Return the base level's flow after a nondimensional time."""
        for _ in TimeIntegrator(self.hierarchy).iterate_steps(self.base.time_s + duration / SPEED_UNIT_M_S):
            pass
        state = np.moveaxis(self.base.read_state(), 2, -1).astype(float)
        pressure = 0.4 * (state[..., 4] - (state[..., 1:4] ** 2).sum(axis=-1) / state[..., 0] / 2)
        return SimpleNamespace(state=state, density=state[..., 0], pressure=pressure)


@pytest.fixture
def create_grid():
    return lambda cell_size, low, high, *arguments, **options: BareGrid(
        cell_size, np.array(low), np.array(high), *arguments, **options
    )


@pytest.fixture
def build_solid():
    """Parts are config entries, or the two corners of a box. `angles_deg` rotate about z and then y."""

    def build_structure_from_parts(*parts, ground=True, angles_deg=(0, 0)):
        parts = [
            part if isinstance(part, dict) else {"box": {"min": part[0], "max": part[1]}} for part in parts
        ]
        structure = build_structure(load_config(None, {"structure": {"parts": parts}, "ground": ground}))
        return Structure(
            Rotation.from_euler("zy", angles_deg, degrees=True).apply(structure.vertices), structure.faces
        )

    return build_structure_from_parts


@pytest.fixture
def create_case():
    def build_case(
        mass, position, points, velocity=(0, 0, 0), structure=None, ground=False, resolution=0.1, **source
    ):
        points = np.array(points, float)
        normals = np.zeros_like(points)
        if structure is not None:
            _, points, normals = structure.find_nearest(points, 0.05, ground)
        probes = Probes(tuple(map(str, range(len(points)))), points, normals)
        scenario = Scenario("test", mass, tuple(map(float, position)), tuple(map(float, velocity)))
        return Case(scenario, structure, ground, probes, SourceSettings(**source), resolution)

    return build_case


@pytest.fixture
def simulate_loads(create_case, tmp_path):
    def run_case(*arguments, **options):
        solver = create_solver(SolverSettings())
        loads = extract_loads(solver.run_case(create_case(*arguments, **options), tmp_path))
        assert not loads.faults
        return loads.columns

    return run_case
