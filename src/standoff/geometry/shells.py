"""From a triangle soup to the solid that it encloses."""

from collections.abc import Iterator

import numpy as np
from manifold3d import Error, Manifold, Mesh64

from standoff.errors import StandoffError
from standoff.geometry import repair, topology
from standoff.geometry.box_tree import Floats, Indices
from standoff.geometry.primitives import compute_union, format_point
from standoff.geometry.structure import Structure

RELATIVE_WELD_TOLERANCE = 1e-6  # Of the mesh's size: a few roundings of a 32-bit float.
MAX_SOLIDS = 10_000
MAX_OVERLAP_SAMPLES = 20_000

# Barycentric coordinates of the points at which a triangle is tested against a solid.
_TRIANGLE_SAMPLES = np.array([(i, j, 6 - i - j) for i in range(7) for j in range(7 - i)]) / 6
_NO_VOLUME = "has a surface that encloses no volume{}. Give every wall a thickness."


def _to_structure(solid: Manifold) -> Structure:
    mesh = solid.to_mesh64()
    return Structure(np.array(mesh.vert_properties)[:, :3], np.array(mesh.tri_verts, dtype=np.int64))


def find_exterior_points(solid: Manifold, points: Floats, tolerance: float) -> Floats:
    """The `points` that lie more than `tolerance` outside `solid`."""
    if not len(points):
        return points
    structure = _to_structure(solid)
    points = points[np.isinf(structure.find_nearest(points, tolerance)[0])]
    return points[~structure.contains_points(points)]


def build_solid(triangles: Floats, crack_width: float, ground: repair.GroundPlane | None) -> Manifold:
    """The union of the closed surfaces in `triangles`, after the least repair that gives one."""
    weld_tolerance = RELATIVE_WELD_TOLERANCE * np.ptp(triangles, axis=(0, 1)).max()
    vertices, welded = repair.weld_triangles(triangles, weld_tolerance)
    tolerances = sorted({weld_tolerance, *np.maximum(weld_tolerance, [crack_width / 20, crack_width])})
    failures = []
    for points, faces in _generate_repairs(vertices, welded, tolerances, ground):
        edges = topology.get_edge_vertices(faces, topology.find_open_half_edges(faces)).T
        try:
            if len(edges):
                edges = edges[(edges < len(vertices)).all(axis=1)]  # Not those added under the ground.
                raise _create_open_mesh_error(points[edges])
            solid = _join_shells(points, faces, faces[:0], crack_width)
            break
        except StandoffError as error:
            failures.append((len(edges), error, points, faces))
    else:
        # The candidate with the fewest open edges locates the real fault, unless that is an interior wall.
        _, failure, points, faces = min(failures, key=lambda candidate: candidate[0])
        if not len(faces):
            raise failure
        try:
            hull, interior = repair.extract_outer_hull(points, topology.remove_duplicate_faces(faces))
            solid = _join_shells(points, hull, interior, crack_width)
        except StandoffError:
            raise failure from None
    if ground is not None and points is not vertices:
        lowest = min((vertices @ ground.normal).min(), ground.level)
        solid = solid.trim_by_plane(ground.normal, lowest)
    return solid


def _create_open_mesh_error(edges: Floats) -> StandoffError:
    start, end = map(format_point, edges[0])
    return StandoffError(
        f"is open (not watertight): {len(edges):,} edges have a face missing, such as the one from "
        f"({start}) to ({end}). Close every hole above the ground, and give walls a thickness."
    )


def _generate_repairs(
    vertices: Floats, welded: Indices, tolerances: list[float], ground: repair.GroundPlane | None
) -> Iterator[tuple[Floats, Indices]]:
    """Candidate meshes, from the least repaired to the most."""
    yield vertices, welded
    variants = [welded]
    if len(distinct := topology.remove_duplicate_faces(welded)) < len(welded):
        variants.append(distinct)
        yield vertices, distinct
    for tolerance in tolerances:
        for faces in variants:
            stitched = repair.stitch_cracks(vertices, faces, tolerance)
            yield vertices, repair.rewind_to_majority(stitched) if len(stitched) else stitched
            if ground is not None and len(topology.find_open_half_edges(stitched)):
                extended, closed = repair.close_underside(vertices, stitched, ground)
                if len(closed):
                    yield extended, closed


def _join_shells(vertices: Floats, faces: Indices, sheet_faces: Indices, tolerance: float) -> Manifold:
    """Surfaces without volume must be slivers, or lie within the solids."""
    solids, sheets = [], [vertices[sheet_faces]]
    for points, shell in _split_shells(vertices, faces):
        volume = np.linalg.det(points[shell] - points[:1]).sum() / 6
        if abs(volume) <= 1e-9 * np.ptp(points, axis=0).max() ** 3:
            # The second principal extent is the width of a flat shell.
            centred = points - points.mean(axis=0)
            if np.ptp(centred @ np.linalg.eigh(centred.T @ centred)[1][:, 1]) > tolerance:
                sheets.append(points[shell])
            continue
        outward = shell if volume > 0 else shell[:, ::-1]
        solids.append(Manifold(Mesh64(points, np.ascontiguousarray(outward, dtype=np.uint64))))
        if solids[-1].status() != Error.NoError:
            raise StandoffError(f"is not a closed solid ({solids[-1].status().name}).")
    if not solids:
        raise StandoffError(_NO_VOLUME.format(""))
    solid = compute_union(solids)
    if (topology.count_edge_faces(faces) > 2).any():
        bodies = [body for body in solid.decompose() if body.volume() > 0]
        _validate_no_overlap(_to_structure(compute_union(bodies)))
    triangles = np.concatenate(sheets)
    for batch in np.array_split(triangles, 1 + len(triangles) // 10_000):
        exterior = find_exterior_points(solid, (_TRIANGLE_SAMPLES @ batch).reshape(-1, 3), tolerance)
        if len(exterior):
            raise StandoffError(_NO_VOLUME.format(f", at ({format_point(exterior[0])})"))
    return solid


def _validate_no_overlap(shell: Structure) -> None:
    """Overlapping solids that share edges can be paired into one shell, whose union would be wrong."""
    face_count = len(shell.faces)
    sample_count = min(32 * face_count, MAX_OVERLAP_SAMPLES)
    face = np.arange(sample_count) * face_count // sample_count
    weights = np.random.default_rng(0).dirichlet((2, 2, 2), sample_count)
    depth = 10 * RELATIVE_WELD_TOLERANCE * np.ptp(shell.bounds, axis=0).max()
    points = np.einsum("pc,pcx->px", weights, shell.triangles[face])
    points += np.resize([depth, -depth], (sample_count, 1)) * shell.normals[face]
    if len(overlap := points[~np.isin(shell.compute_winding_numbers(points), (0, 1))]):
        raise StandoffError(
            f"has solids that share edges and overlap, such as at ({format_point(overlap[0])}). "
            "Export one merged solid, or each solid as a separate object."
        )


def _split_shells(vertices: Floats, faces: Indices) -> Iterator[tuple[Floats, Indices]]:
    """The vertices and consistently wound faces of each closed surface."""
    if not len(faces):
        return
    for first, second in _generate_edge_pairings(faces):
        front, back = topology.orient_faces(faces, first, second)
        flipped, shell = front > back, np.minimum(front, back)
        if (front != back).all() and not _has_rewound_junction(faces, shell, flipped):
            break
    else:
        junction = vertices[faces.ravel()[topology.count_edge_faces(faces).argmax()]]
        raise StandoffError(
            f"has inconsistent face winding where solids meet, such as at ({format_point(junction)}), so its "
            "interior is ambiguous. Recalculate its normals, or export one merged solid."
        )
    # Solids that touch share coordinates, but must not share vertices.
    agree, after_second = faces.ravel()[first] != faces.ravel()[second], topology.get_next_half_edge(second)
    starts = np.append(first, topology.get_next_half_edge(first))
    ends = np.append(np.where(agree, after_second, second), np.where(agree, second, after_second))
    corners = topology.label_components(faces.size, starts, ends).reshape(-1, 3)
    points = np.empty((corners.max() + 1, 3))
    points[corners] = vertices[faces]
    corners[flipped] = corners[flipped, ::-1]
    order = np.argsort(shell, kind="stable")
    cuts = np.flatnonzero(np.diff(shell[order])) + 1
    if len(cuts) >= MAX_SOLIDS:
        raise StandoffError(f"has {len(cuts) + 1:,} separate solids, over the limit of {MAX_SOLIDS:,}.")
    for shell_corners in np.split(corners[order], cuts):
        used, shell_faces = np.unique(shell_corners, return_inverse=True)
        yield points[used], shell_faces.reshape(-1, 3)


def _generate_edge_pairings(faces: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Candidate pairings of half-edges. They differ only where several solids meet at an edge."""
    keys = topology.compute_edge_keys(faces)
    order = np.argsort(keys, kind="stable")
    yield order[::2], order[1::2]  # Correct if the file lists one solid after another.
    forward = (faces < np.roll(faces, -1, axis=1)).ravel()[order]
    if np.array_equal(keys[order[forward]], keys[order[~forward]]):
        yield order[forward], order[~forward]  # Correct if the windings are consistent.


def _has_rewound_junction(faces: Indices, shell: Indices, flipped: np.ndarray) -> bool:
    """Whether a shell with a non-manifold edge was rewound, which could invert one of its lobes."""
    mixed = np.isin(shell, np.intersect1d(shell[flipped], shell[~flipped]))
    edges = np.column_stack([np.repeat(shell[mixed], 3), topology.compute_edge_keys(faces[mixed])])
    return bool((np.unique(edges, axis=0, return_counts=True)[1] > 2).any())
