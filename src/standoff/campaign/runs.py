"""A simulation's identity: a digest of exactly the inputs that determine its result."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np

from standoff.campaign.results import compute_digest
from standoff.campaign.settings import serialize_settings
from standoff.campaign.site import Site
from standoff.config import Config
from standoff.geometry import Probes, Structure
from standoff.geometry.panels import QUADRATURE_VERSION, Panels, concatenate_probes
from standoff.scenarios import Scenario
from standoff.solvers import Case, Solver

# A case of the dataset, a free-field run of the mesh check, or the finer run on the structure.
Role = Literal["case", "mesh", "finer"]


@dataclass(frozen=True)
class Run:
    """`parts` holds the identity's inputs. Its keys appear in messages about reruns."""

    role: Role
    case: Case
    parts: dict[str, Any]
    panels: Panels | None = None

    def build_solver_case(self) -> Case:
        """Return `case` with quadrature points instead of the panels' centres, which end its probes."""
        if self.panels is None or self.case.structure is None:
            return self.case
        return replace(self.case, probes=_expand_panels(self.case.probes, self.panels, self.case.structure))

    @cached_property
    def id(self) -> str:
        return compute_digest(self.parts)

    @property
    def name(self) -> str:
        return self.case.scenario.name

    def to_json(self) -> dict[str, Any]:
        """Return the JSON from which a job, given the config and the site, recreates this run."""
        points = {"points": self.case.probes.points.tolist()} if self.role == "mesh" else {}
        scenario = self.case.scenario
        return {
            "id": self.id,
            "role": self.role,
            "resolution": self.case.resolution,
            "name": scenario.name,
            "mass_kg": scenario.mass_kg,
            "position": scenario.position,
            "velocity": scenario.velocity,
            **points,
        }


class RunFactory:
    """Creates the runs of one site. The keys of `shared` are hashed into every identity: never rename one."""

    def __init__(self, config: Config, solver: Solver, site: Site, ground: bool) -> None:
        self._source, self._site, self._ground = config.source, site, ground
        structure = site.structure
        self.shared: dict[str, Any] = {
            "structure": None if structure is None else _compute_array_digest(structure.triangles),
            "ground": ground,
            "probes": _compute_array_digest(site.probes.points, site.probes.normals),
            "solver.surface_points": site.surface and _compute_array_digest(site.surface.points),
            **{f"source.{key}": value for key, value in serialize_settings(config.source).items()},
            "solver.name": solver.name,
            **{f"the solver's {key}": compute_digest(value) for key, value in solver.get_identity().items()},
        }
        if site.panels:
            self.shared["panels"] = [_compute_array_digest(site.panels.sizes), QUADRATURE_VERSION]

    def create_run(self, scenario: Scenario, resolution: float, role: Role = "case") -> Run:
        site = self._site
        case = Case(
            scenario, site.structure, self._ground, site.probes, self._source, resolution, site.surface
        )
        numbers = [float(value) + 0.0 for value in (scenario.mass_kg, *scenario.position, *scenario.velocity)]
        return Run(role, case, {"scenario": numbers, "resolution": resolution, **self.shared}, site.panels)


def create_free_field_factory(config: Config, solver: Solver, points: Any) -> RunFactory:
    """Return a factory of runs with no structure and no ground, and with probes in the air at `points`."""
    points = np.asarray(points, dtype=float)
    names = tuple(f"at {distance:.4g} m" for distance in np.linalg.norm(points, axis=1))
    return RunFactory(config, solver, Site(None, Probes(names, points, np.zeros_like(points)), None), False)


def deserialize_scenario(spec: dict[str, Any]) -> Scenario:
    return Scenario(spec["name"], spec["mass_kg"], tuple(spec["position"]), tuple(spec["velocity"]))


@lru_cache(maxsize=2)
def _expand_panels(probes: Probes, panels: Panels, structure: Structure) -> Probes:
    end = len(probes) - len(panels)
    plain = Probes(probes.names[:end], probes.points[:end], probes.normals[:end])
    return concatenate_probes(plain, panels.locate_quadrature_points(structure))


def _compute_array_digest(*arrays: np.ndarray) -> str:
    # Round to a micrometre, since the last bits differ between machines.
    return compute_digest(b"".join((array.round(6) + 0.0).astype("<f8").tobytes() for array in arrays))
