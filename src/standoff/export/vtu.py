"""Writer of VTU files for ParaView."""

import html
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import meshio
import numpy as np

from standoff.errors import StandoffError
from standoff.files import replace_atomically
from standoff.geometry import Structure
from standoff.geometry.probes import OUTSIDE_TOLERANCE_M
from standoff.physics.loads import LOAD_COLUMNS
from standoff.report.surface_mesh import build_surface_mesh, interpolate_values
from standoff.unit_system import UnitSystem

MAX_VTU_SCENARIOS = 200
MESH_VERDICT_CODES = {"passed": 1, "unchecked": 0, "failed": -1}
INTERPOLATED_COLUMNS = {name + suffix for name in LOAD_COLUMNS for suffix in ("", "_low", "_high")}


def write_vtu(
    path: Path, columns: Mapping[str, Any], structure: Structure | None, units: UnitSystem = UnitSystem.SI
) -> None:
    """Write a table of loads, predictions or design loads that has the same probes in each scenario.

    The probes come first, as vertex cells with the table's values. The structure's triangles follow, with
    loads interpolated from the probes. With several scenarios, arrays are named `scenario/column`.
    """
    scenarios = list(dict.fromkeys(columns["scenario"])) if "scenario" in columns else [""]
    validate_scenario_count(path, len(scenarios))
    probe_count = len(columns["x"]) // len(scenarios)
    points = np.column_stack([columns[axis][:probe_count] for axis in "xyz"])
    normals = structure.find_nearest(points, OUTSIDE_TOLERANCE_M)[2] if structure else np.zeros_like(points)
    surface = build_surface_mesh(structure)
    neighbours, weights = surface.compute_weights(points, normals)
    vertex_count = len(surface.vertices)

    arrays = {
        "probe_number": np.r_[1 : probe_count + 1, np.zeros(vertex_count)].astype(np.int32),
        "normal": np.vstack([normals, surface.normals]),
    }
    for name, column in columns.items():
        values = np.asarray([MESH_VERDICT_CODES[text] for text in column] if name == "mesh_check" else column)
        if name in ("x", "y", "z") or values.dtype.kind not in "biuf":
            continue
        is_uniform = name == "in_range" or name.startswith("mesh_")
        for scenario, at_probes in zip(
            scenarios, units.convert_from_si(name, values.astype(float)).reshape(-1, probe_count), strict=True
        ):
            if name in INTERPOLATED_COLUMNS:
                at_vertices = interpolate_values(at_probes, neighbours, weights)
            else:
                at_vertices = np.full(vertex_count, at_probes[0] if is_uniform else np.nan)
            label = ("" if len(scenarios) == 1 else f"{scenario}/") + units.convert_name(name)
            arrays[_escape_xml(label)] = np.concatenate([at_probes, at_vertices], dtype=np.float32)

    cells = [("vertex", np.arange(probe_count)[:, None])]
    if structure:
        cells.append(("triangle", surface.faces + probe_count))
    mesh = meshio.Mesh(
        units.convert_from_si("x", np.vstack([points, surface.vertices])), cells, point_data=arrays
    )
    with replace_atomically(path) as temporary:
        meshio.vtu.write(temporary, mesh)


def validate_scenario_count(path: Path, scenario_count: int) -> None:
    if scenario_count > MAX_VTU_SCENARIOS:
        raise StandoffError(
            f"{path}: a VTU file holds at most {MAX_VTU_SCENARIOS} scenarios, not {scenario_count:,}. "
            "Select fewer, or write CSV."
        )


def _escape_xml(name: str) -> str:
    """Return `name` as ASCII XML text: meshio writes array names unescaped, in the locale's encoding."""
    printable = "".join(character if character.isprintable() else " " for character in name)
    return html.escape(printable).encode("ascii", "xmlcharrefreplace").decode()
