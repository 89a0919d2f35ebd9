import pytest

from standoff.config import load_config
from standoff.geometry import build_probes, build_structure, locate_probes
from standoff.scenarios import Scenario
from standoff.solvers import Case, create_solver

BOX = {"parts": [{"box": {"min": [-5, -6, 0], "max": [5, 6, 8]}}]}


@pytest.fixture(scope="session")
def make_case():
    """A factory of (solver, coarse case). Extra keywords are settings under solver.blastfoam."""

    def build_case(
        position=(-25, 0, 10),
        velocity=(0, 0, 0),
        structure=BOX,
        points=None,
        ground=True,
        resolution=0.3,
        mass_kg=1000.0,
        afterburn=True,
        **blastfoam,
    ):
        coarse = {"amr": {"levels": 1}, "mesh": {"charge_extra_levels": 1, "free_field": "wedge"}}
        config = load_config(
            None,
            {
                "structure": structure,
                "ground": ground,
                "probes.count": 12,
                "source.afterburn": afterburn,
                "solver": {"name": "blastfoam", "checkpoint_minutes": 0.01, "blastfoam": coarse | blastfoam},
            },
        )
        built = build_structure(config)
        if points is None:
            probes = build_probes(config, built)
        else:
            probes = locate_probes([f"g{n}" for n in range(len(points))], points, built, ground)
        scenario = Scenario("one", mass_kg, tuple(map(float, position)), tuple(map(float, velocity)))
        return create_solver(config.solver), Case(scenario, built, ground, probes, config.source, resolution)

    return build_case
