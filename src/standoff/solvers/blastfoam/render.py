"""Writing a case from the templates. This needs no OpenFOAM."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from standoff.config.blastfoam import BlastFoamSettings
from standoff.files import replace_atomically
from standoff.geometry import Structure
from standoff.physics.materials import AIR_DENSITY, AIR_GAMMA, AIR_PRESSURE, MATERIALS
from standoff.solvers.blastfoam.charge import Charge, plan_charge
from standoff.solvers.blastfoam.install import build_shell_prelude
from standoff.solvers.blastfoam.layout import (
    Layout,
    Points,
    plan_layout,
    select_surface_level,
    stack_sample_points,
)
from standoff.solvers.blastfoam.templates import render_templates
from standoff.solvers.protocol import Case

AIR_TEMPERATURE = 288.15
# A point on a wall is offset along its normal by this fraction of a cell, into the first fluid cell.
WALL_OFFSET_CELLS = 0.3


@dataclass(frozen=True)
class CasePlan:
    """`samples` are the points given to the solver, and `surface_cell` the cell size on the structure."""

    layout: Layout
    charge: Charge
    surface_level: int
    surface_cell: float
    samples: Points
    on_structure: np.ndarray


def plan_case(case: Case, settings: BlastFoamSettings) -> CasePlan:
    layout = plan_layout(case, settings)
    normals = stack_sample_points(case)[1]
    level = max(settings.mesh.surface_level or 0, settings.amr.levels)
    if case.structure is not None:
        level = select_surface_level(case.structure, layout, level)
    cell_size = layout.background / 2**level
    samples = layout.points + WALL_OFFSET_CELLS * cell_size * normals
    # Offset points from the ground and from the wedge's axis.
    bounded_axes = [0, 1] if layout.wedge else [0, 1, 2]
    bounded_samples = np.maximum(samples, layout.low + WALL_OFFSET_CELLS * cell_size)
    samples[:, bounded_axes] = bounded_samples[:, bounded_axes]
    charge = plan_charge(case, layout, settings)
    return CasePlan(layout, charge, level, cell_size, samples, np.linalg.norm(normals, axis=1) > 0)


def _build_context(case: Case, plan: CasePlan, settings: BlastFoamSettings) -> dict[str, Any]:
    """Return the template variables. Their names are public."""
    air = {
        "pressure": AIR_PRESSURE,
        "density": AIR_DENSITY,
        "gamma": AIR_GAMMA,
        "temperature": AIR_TEMPERATURE,
        "cv": AIR_PRESSURE / ((AIR_GAMMA - 1) * AIR_DENSITY * AIR_TEMPERATURE),
    }
    return {
        "settings": settings,
        "layout": plan.layout,
        "charge": plan.charge,
        "surface_level": plan.surface_level,
        "material": MATERIALS[case.source.material],
        "air": air,
        "has_structure": case.structure is not None,
        "points": plan.samples,
        "air_points": plan.samples[~plan.on_structure],
        "prelude": build_shell_prelude(settings.install),
        # The first step is chosen before detonation, so it must be stable for products at 10 km/s.
        "first_step": 0.05 * plan.layout.background / 2**plan.charge.level / 1e4,
    }


def render_files(
    case: Case, plan: CasePlan, settings: BlastFoamSettings, end_time: float, checkpoint_seconds: int
) -> dict[str, str]:
    """Return the validated text of each case file, by its path relative to the case directory."""
    run_controls = {"end_time": end_time, "checkpoint_seconds": checkpoint_seconds}
    return render_templates(settings.templates, _build_context(case, plan, settings) | run_controls)


def render_case(
    case: Case,
    plan: CasePlan,
    settings: BlastFoamSettings,
    case_directory: Path,
    end_time: float,
    checkpoint_seconds: int,
) -> None:
    for name, text in render_files(case, plan, settings, end_time, checkpoint_seconds).items():
        with replace_atomically(case_directory / name) as temporary:
            temporary.write_text(text + "\n", encoding="utf-8")
            if text.startswith("#!"):
                temporary.chmod(temporary.stat().st_mode | 0o111)
    if case.structure is not None:
        _write_surface(case.structure, case.ground, case_directory / "constant/triSurface/structure.stl")


def _write_surface(structure: Structure, ground: bool, path: Path) -> None:
    import meshio

    vertices = structure.vertices.copy()
    if ground:
        # Faces coplanar with the ground would make snappyHexMesh's result depend on rounding.
        vertices[np.abs(vertices[:, 2]) < 1e-6, 2] = -1e-3
    with replace_atomically(path) as temporary:
        meshio.write_points_cells(temporary, vertices, [("triangle", structure.faces)], binary=False)
