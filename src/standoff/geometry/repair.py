"""Repairs to exported triangle meshes: welding, cracks, T-junctions, winding and open undersides."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from standoff.geometry import topology
from standoff.geometry.box_tree import BoxTree, Floats, Indices


@dataclass(frozen=True)
class GroundPlane:
    """The points x with `normal @ x == level`, within `tolerance`, in the mesh file's coordinates."""

    normal: Floats
    level: float
    tolerance: float


def weld_triangles(triangles: Floats, tolerance: float) -> tuple[Floats, Indices]:
    """Vertices and faces, with corners closer than `tolerance` merged."""
    corners = triangles.reshape(-1, 3)
    order = np.lexsort(corners.T)
    is_new = np.append(True, np.diff(corners[order], axis=0).any(axis=1))
    distinct = corners[order[is_new]]
    index = np.empty(len(corners), dtype=np.intp)
    index[order] = np.cumsum(is_new) - 1
    first, cluster = _cluster_points(distinct, tolerance)
    return distinct[first], topology.remove_collapsed_faces(cluster[index].reshape(-1, 3))


def _cluster_points(points: Floats, tolerance: float) -> tuple[Indices, Indices]:
    """The first point of each cluster, and the cluster of each point."""
    pairs = KDTree(points).query_pairs(tolerance, output_type="ndarray")
    labels = topology.label_components(len(points), *pairs.T)
    return np.unique(labels, return_index=True, return_inverse=True)[1:]


def stitch_cracks(vertices: Floats, faces: Indices, tolerance: float) -> Indices:
    """Merge vertices of open edges within `tolerance`, then split open edges at T-junctions."""
    boundary = np.unique(topology.get_edge_vertices(faces, topology.find_open_half_edges(faces)))
    first, cluster = _cluster_points(vertices[boundary], tolerance)
    merged = np.arange(len(vertices))
    merged[boundary] = boundary[first[cluster]]
    faces = topology.remove_collapsed_faces(merged[faces])
    for _ in range(3):  # A pass splits one edge of each face.
        splits = _find_t_junctions(vertices, faces, tolerance)
        if not splits:
            break
        repeats = np.ones(len(faces), dtype=int)
        fans = []
        for face_index, (corner, inserted) in sorted(splits.items()):
            start, end, apex = np.roll(faces[face_index], -corner)
            fans += [(*edge, apex) for edge in zip([start, *inserted], [*inserted, end], strict=True)]
            repeats[face_index] += len(inserted)
        faces = np.repeat(faces, repeats, axis=0)
        faces[np.repeat(repeats > 1, repeats)] = fans
        faces = topology.remove_collapsed_faces(faces)
    return faces


def _find_t_junctions(vertices: Floats, faces: Indices, tolerance: float) -> dict[int, tuple[int, list[int]]]:
    """By face index: one open edge of the face, and the boundary vertices that lie on it, in order."""
    half_edges = topology.find_open_half_edges(faces)
    if not len(half_edges):
        return {}
    ends = topology.get_edge_vertices(faces, half_edges)
    boundary = np.unique(ends)
    starts, spans = vertices[ends[0]], vertices[ends[1]] - vertices[ends[0]]
    tree = BoxTree(vertices[boundary, None] + np.array([[-tolerance], [tolerance]]))
    junctions: list[tuple[int, float, int]] = []
    for edge, candidate in tree.query_segments(starts, spans):
        vertex = boundary[candidate]
        offset, span = vertices[vertex] - starts[edge], spans[edge]
        fraction = (offset * span).sum(axis=1) / (span * span).sum(axis=1)
        on_edge = np.linalg.norm(offset - fraction[:, None] * span, axis=1) <= tolerance
        on_edge &= (fraction > 0) & (fraction < 1) & (ends[:, edge] != vertex).all(axis=0)
        junctions += zip(
            *(array[on_edge].tolist() for array in (half_edges[edge], fraction, vertex)), strict=True
        )
    splits: dict[int, tuple[int, list[int]]] = {}
    for half_edge, _, vertex_index in sorted(junctions):
        corner, inserted = splits.setdefault(half_edge // 3, (half_edge % 3, []))
        if corner == half_edge % 3:
            inserted.append(vertex_index)
    return splits


def rewind_to_majority(faces: Indices) -> Indices:
    """Give each manifold patch the winding that most of its faces have."""
    manifold = np.flatnonzero(topology.count_edge_faces(faces) == 2)
    pairs = manifold[np.argsort(topology.compute_edge_keys(faces)[manifold], kind="stable")]
    front, back = topology.orient_faces(faces, pairs[::2], pairs[1::2])
    votes = np.bincount(front, minlength=2 * len(faces))
    return np.where((votes[front] < votes[back])[:, None], faces[:, ::-1], faces)


def close_underside(vertices: Floats, faces: Indices, ground: GroundPlane) -> tuple[Floats, Indices]:
    """Extrude the edges at or under the ground downwards, and join them to the mesh's mirror image.

    Unlike a triangulated cap, this needs no consistent winding, and handles courtyards and uneven rims.
    The caller cuts off the part under the ground.
    """
    heights = vertices @ ground.normal - ground.level
    buried = heights <= ground.tolerance
    faces = faces[~buried[faces].all(axis=1)]
    rim = np.flatnonzero(buried[faces] & np.roll(buried[faces], -1, axis=1))
    start, end = topology.get_edge_vertices(faces, rim)
    depths = (heights - min(heights.min(), 0) + 0.1 * np.ptp(vertices, axis=0).max())[:, None] * ground.normal
    count = len(vertices)
    skirts = [(end, start, start + count), (end, start + count, end + count)]
    upper = np.vstack([faces, *map(np.column_stack, skirts)])
    lower = np.where(upper < count, upper + 2 * count, upper)[:, ::-1]
    # Each new face follows its source face, so that the faces of one solid stay consecutive.
    source = np.tile(np.concatenate([np.arange(len(faces)), rim // 3, rim // 3]), 2)
    extended = np.vstack([vertices, vertices - depths, vertices - 2 * depths])
    return extended, np.vstack([upper, lower])[np.argsort(source, kind="stable")]


def extract_outer_hull(vertices: Floats, faces: Indices) -> tuple[Indices, Indices]:
    """The faces that separate the exterior from an enclosed region, wound outwards, and the other faces.

    Faces that are adjacent in angle about an edge bound the same region. The input winding is irrelevant.
    """
    face_count, keys = len(faces), topology.compute_edge_keys(faces)
    start, end = topology.get_edge_vertices(faces, np.arange(faces.size))
    origins = vertices[np.minimum(start, end)]
    axes = vertices[np.maximum(start, end)] - origins
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    reference = np.cross(axes, np.eye(3)[np.abs(axes).argmin(axis=1)])
    apexes = vertices[np.roll(faces, 1, axis=1).ravel()] - origins
    angles = np.arctan2((apexes * np.cross(axes, reference)).sum(axis=1), (apexes * reference).sum(axis=1))
    order = np.lexsort((angles, keys))
    _, first, counts = np.unique(keys[order], return_index=True, return_counts=True)
    following = np.roll(order, -1)
    following[first + counts - 1] = order[first]
    # Side f is the front of face f, and side f + face_count its back. A front faces increasing angles
    # if its half-edge runs along the axis.
    leading = order // 3 + face_count * (start > end)[order]
    trailing = following // 3 + face_count * (start < end)[following]
    regions = topology.label_components(2 * face_count, leading, trailing)
    volumes = np.linalg.det(vertices[faces] - vertices[faces[0, 0]])
    front, back = (np.bincount(regions, np.append(volumes, -volumes)) > 0)[regions].reshape(2, -1)
    return np.where(back[:, None], faces[:, ::-1], faces)[front != back], faces[front == back]
