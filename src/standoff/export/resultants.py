"""Writer of the force and moment on each loaded part, against time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from standoff.errors import StandoffError
from standoff.export.curves import CURVE_DIGITS
from standoff.export.sources import CaseFiles, Columns, build_mesh_columns
from standoff.geometry import Probes, Structure
from standoff.geometry.box_tree import Floats
from standoff.report.formatting import format_count
from standoff.storage import Dataset
from standoff.tables import write_table
from standoff.unit_system import UnitSystem

TOTAL_NAME = "(total)"
PATCHES_PER_POINT = 16


def write_resultants(
    path: Path, dataset_path: Path, dataset: Dataset, cases: Sequence[int], units: UnitSystem
) -> str:
    """Integrate the surface points' raw histories. Return a summary with each part's largest values."""
    if dataset.structure is None or not dataset.surface:
        raise StandoffError(
            f"{dataset_path}: resultants need a structure, and solver.surface_points above 0."
        )
    weights, files = (
        compute_weights(dataset.structure, dataset.ground, dataset.surface),
        CaseFiles(dataset_path, dataset),
    )
    maxima = {(part, name): (0.0, "") for part in weights for name in ("base_shear_kn", "overturning_kn_m")}

    def build_columns(case: int) -> Columns:
        name = dataset.scenarios[case].name
        if (histories := files.read_histories(case)) is None:
            raise StandoffError(
                f"{dataset_path}: resultants need cases.csv and cases/ beside it, with case {name}."
            )
        pressure = np.nan_to_num(histories.overpressure_pa[len(dataset.probes) :])
        values = np.hstack([matrix @ pressure for matrix in weights.values()]) / 1e3
        columns = {
            "scenario": name,
            "part": np.array(list(weights), object).repeat(len(histories.time_s)),
            "time_ms": np.tile(1e3 * histories.time_s, len(weights)),
            "base_shear_kn": np.hypot(*values[:2]),
            "overturning_kn_m": np.hypot(*values[3:5]),
            **{f"force_{axis}_kn": row for axis, row in zip("xyz", values[:3], strict=True)},
            **{f"moment_{axis}_kn_m": row for axis, row in zip("xyz", values[3:], strict=True)},
        }
        for part, key in maxima:
            maxima[part, key] = max(maxima[part, key], (columns[key][columns["part"] == part].max(), name))
        return columns | build_mesh_columns(dataset)

    write_table(path, map(build_columns, cases), CURVE_DIGITS, units)
    lines = [f"{path}: resultants for {format_count(len(cases), 'scenario')}, with no margin. The largest:"]
    for part in weights:
        shear, moment = (
            f"{units.format_quantity(key, maxima[part, key][0], ',.0f')} ({maxima[part, key][1]})"
            for key in ("base_shear_kn", "overturning_kn_m")
        )
        lines.append(f"  {part}: base shear {shear}, overturning moment {moment}")
    return "\n".join(lines)


def compute_weights(structure: Structure, ground: bool, surface: Probes) -> dict[str, Floats]:
    """Return the matrix from the pressures at `surface` to force and moment, by loaded part and in total.

    Each small triangle of the surface takes the pressure of its nearest point that faces the same way.
    Moments are about the centre of the base of the part's bounding box.
    """
    faces = np.flatnonzero(structure.get_exposed_faces(ground) & structure.loaded_faces)
    spacing = np.sqrt(structure.areas[faces].sum() / len(surface))
    triangles, faces = _subdivide_triangles(
        structure.triangles[faces], faces, 2 * spacing / PATCHES_PER_POINT**0.5
    )
    centres, part_names = triangles.mean(axis=1), structure.get_part_names(faces)
    forces = -np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
    tree = KDTree(np.hstack([surface.points, 2 * spacing * surface.normals]))
    nearest = tree.query(np.hstack([centres, 2 * spacing * structure.normals[faces]]))[1]
    masks = {part.name: part_names == part.name for part in structure.parts if part.loaded and part.name}
    weights = {}
    for name, mask in (masks | {TOTAL_NAME: np.ones(len(faces), bool)}).items():
        if mask.any():
            low, high = triangles[mask].min(axis=(0, 1)), triangles[mask].max(axis=(0, 1))
            arms = centres[mask] - (low + [0.5, 0.5, 0] * (high - low))
            rows = np.hstack([forces[mask], np.cross(arms, forces[mask])]).T
            weights[name] = np.array([np.bincount(nearest[mask], row, len(surface)) for row in rows])
    return weights


def _subdivide_triangles(
    triangles: Floats, faces: np.ndarray, max_length: float
) -> tuple[Floats, np.ndarray]:
    """Bisect longest edges until none exceeds `max_length`. Also return each triangle's entry of `faces`."""
    finished = []
    while len(triangles):
        lengths = np.linalg.norm(np.roll(triangles, -1, axis=1) - triangles, axis=2)
        is_long = lengths.max(axis=1) > max_length
        finished.append((triangles[~is_long], faces[~is_long]))
        order = (lengths[is_long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[is_long], order[:, :, None], axis=1).transpose(1, 0, 2)
        triangles = np.vstack([np.stack([a, (a + b) / 2, c], 1), np.stack([(a + b) / 2, b, c], 1)])
        faces = np.tile(faces[is_long], 2)
    return np.vstack([part[0] for part in finished]), np.concatenate([part[1] for part in finished])
