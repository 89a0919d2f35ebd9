"""Which faces of a user's mesh touch the air."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from standoff.errors import StandoffError, emit_warning
from standoff.export.decks.faces import Faces
from standoff.geometry import Structure
from standoff.geometry.box_tree import Floats, Indices

MIN_ALIGNMENT = 0.7  # the cosine between two normals that face the same way
RAY_OFFSET_M = 1e-4
RECESS_RATIO = 4.0  # A solid's unloaded face this many tolerances from the surface gets a warning.
MID_THICKNESS_RATIO = 3.0  # A shell in the middle half of a wall's thickness is loaded from both sides.


class Contacts(NamedTuple):
    """Points of the structure's surface. The first is in front of each face, and the rest behind some."""

    points: Floats
    normals: Floats
    face_indices: Indices


@dataclass(frozen=True)
class MeshPlacement:
    """The faces of the mesh at `path` that touch the air, with their normals towards it."""

    path: Path
    faces: Faces
    contacts: Contacts


def place_faces(
    path: Path, faces: Faces, structure: Structure, ground: bool, tolerance_m: float, skip_interior: bool
) -> MeshPlacement:
    """Raise StandoffError for a face outside the structure and, unless `skip_interior`, for a shell or a
    separate solid inside it: either could be a misplaced facade, which would get no load.
    """
    nodes = np.unique(faces.nodes)
    is_outside = np.zeros(len(faces.points), bool)
    is_outside[nodes] = np.isinf(structure.find_nearest(faces.points[nodes], tolerance_m)[0])
    is_outside[is_outside] = ~_is_enclosed(faces.points[is_outside], structure, ground)
    advice = (
        "The mesh must be in the site's coordinates, in the length unit of --deck-units. The structure spans "
        f"{_format_bounds(structure.vertices)}, and the mesh {_format_bounds(faces.points[nodes])}."
    )
    cause = f"reach over {tolerance_m:g} m outside the structure"
    raise_for_faces(path, faces, is_outside[faces.nodes].any(axis=1), cause, advice)

    normals = faces.area_vectors / faces.areas[:, None]
    front, back = (
        _find_surface(faces.centres, sign * normals, structure, ground, tolerance_m) for sign in (1, -1)
    )
    front_gap, back_gap = np.abs(front[0]), np.abs(back[0])
    max_ratio = np.where(faces.is_shell, MID_THICKNESS_RATIO, 1.0)
    has_front = np.isfinite(front_gap) & (front_gap <= max_ratio * back_gap)
    has_back = np.isfinite(back_gap) & (back_gap <= max_ratio * front_gap) & faces.is_shell
    is_loaded = has_front | has_back

    bodies = faces.label_bodies()
    is_unexplained = ~is_loaded & (faces.is_shell | ~np.isin(bodies, bodies[is_loaded]))
    if skip_interior and is_loaded.any():
        is_unexplained[is_unexplained] = ~_is_enclosed(faces.centres[is_unexplained], structure, ground)
    advice += (
        " --skip-interior leaves floors and inner walls unloaded, and --mesh-tolerance-m allows for the "
        "mid-surface of a thick wall."
    )
    cause = f"are not along the exposed surface of a loaded part, within {tolerance_m:g} m"
    raise_for_faces(path, faces, is_unexplained, cause, advice)
    if count := int((np.isfinite(front_gap + back_gap) & faces.is_shell & (has_front != has_back)).sum()):
        emit_warning(
            f"{path}: {count:,} shell faces lie on one side of a thin part, and take that side's pressure "
            "only. At mid-thickness they would take the difference between the two sides."
        )

    unloaded = np.flatnonzero(~is_loaded & ~faces.is_shell)
    depth_m = RECESS_RATIO * tolerance_m
    recesses = _find_surface(faces.centres[unloaded], normals[unloaded], structure, ground, depth_m)[0]
    if len(recessed := unloaded[(recesses > tolerance_m) & (recesses < np.inf)]):
        emit_warning(
            f"{path}: {len(recessed):,} faces of solids, such as that of element "
            f"{faces.element_labels[recessed[0]]}, lie {tolerance_m:g} to {depth_m:g} m behind the surface "
            "and get no load. If they are a recessed facade, raise --mesh-tolerance-m."
        )

    # Each face's first contact is its front, unless only its back is loaded.
    loaded, two_sided = np.flatnonzero(is_loaded), np.flatnonzero(has_front & has_back)
    rows, sides = (
        np.r_[loaded, two_sided],
        np.r_[~has_front[loaded], np.ones(len(two_sided), bool)].astype(int),
    )
    offsets, surface_normals = (np.stack(pair)[sides, rows] for pair in zip(front, back, strict=True))
    points = faces.centres[rows] + ((1 - 2 * sides) * offsets)[:, None] * normals[rows]
    contacts = Contacts(points, surface_normals, np.cumsum(is_loaded)[rows] - 1)
    return MeshPlacement(path, faces.reverse_normals(~has_front).select(loaded), contacts)


def raise_for_faces(path: Path, faces: Faces, is_invalid: NDArray[np.bool_], cause: str, advice: str) -> None:
    if is_invalid.any():
        first = is_invalid.argmax()
        position = ", ".join(f"{value:z.2f}" for value in faces.centres[first])
        raise StandoffError(
            f"{path}: {is_invalid.sum():,} of {len(faces):,} faces {cause}, such as that of element "
            f"{faces.element_labels[first]} at ({position}) m. {advice}"
        )


def _find_surface(
    centres: Floats, normals: Floats, structure: Structure, ground: bool, tolerance_m: float
) -> tuple[Floats, Floats]:
    """Return the signed distance along each normal to exposed surface that faces the same way, or infinity,
    and that surface's normal.
    """
    offsets, surface_normals = np.full(len(centres), np.inf), np.zeros_like(centres)
    is_exposed = structure.get_exposed_faces(ground) & structure.loaded_faces
    for sign in 1, -1:
        directions = sign * normals
        origins = centres - RAY_OFFSET_M * directions
        distances, hits = structure.cast_rays(origins, directions, tolerance_m + 2 * RAY_OFFSET_M)
        distances = np.maximum(distances - RAY_OFFSET_M, 0)
        is_aligned = is_exposed[hits] & (np.vecdot(structure.normals[hits], normals) > MIN_ALIGNMENT)
        is_nearer = is_aligned & (distances < np.abs(offsets))
        offsets[is_nearer] = sign * distances[is_nearer]
        surface_normals[is_nearer] = structure.normals[hits[is_nearer]]
    return offsets, surface_normals


def _is_enclosed(points: Floats, structure: Structure, ground: bool) -> NDArray[np.bool_]:
    """Return which points are inside the structure, or under the ground like a foundation."""
    return structure.contains_points(points) | (ground & (points[:, 2] < -RAY_OFFSET_M))


def _format_bounds(points: Floats) -> str:
    corners = (", ".join(f"{value:z.4g}" for value in corner) for corner in (points.min(0), points.max(0)))
    return "({}) to ({}) m".format(*corners)
