"""Connectivity of triangle meshes. Half-edge 3 * f + k runs from corner k of face f to the next corner."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from standoff.geometry.box_tree import Indices


def label_components(node_count: int, first: Indices, second: Indices) -> Indices:
    """The connected component of each node of the graph with edges `first[i]`-`second[i]`."""
    graph = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(node_count, node_count))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def get_next_half_edge(half_edge: Indices) -> Indices:
    return half_edge - half_edge % 3 + (half_edge + 1) % 3


def get_edge_vertices(faces: Indices, half_edges: Indices) -> Indices:
    """Start and end vertices, shaped (2, half-edge)."""
    return faces.ravel()[np.stack([half_edges, get_next_half_edge(half_edges)])]


def compute_edge_keys(faces: Indices) -> Indices:
    """One integer per half-edge, equal for the same two vertices in either order."""
    following = np.roll(faces, -1, axis=1)
    return ((np.minimum(faces, following) << 32) + np.maximum(faces, following)).ravel()


def count_edge_faces(faces: Indices) -> Indices:
    """For each half-edge, the number of faces that share its edge."""
    _, inverse, counts = np.unique(compute_edge_keys(faces), return_inverse=True, return_counts=True)
    return counts[inverse]


def find_open_half_edges(faces: Indices) -> Indices:
    return np.flatnonzero(count_edge_faces(faces) % 2)


def remove_collapsed_faces(faces: Indices) -> Indices:
    return faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def remove_duplicate_faces(faces: Indices) -> Indices:
    return faces[np.sort(np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1])]


def orient_faces(faces: Indices, first: Indices, second: Indices) -> tuple[Indices, Indices]:
    """Component labels of each face's front and back, where half-edges `first` and `second` are joined.

    Two faces are joined front to front if their windings agree. Equal labels mean a non-orientable surface.
    """
    count = len(faces)
    face = first // 3
    neighbour = second // 3 + np.where(faces.ravel()[first] != faces.ravel()[second], 0, count)
    opposite = (neighbour + count) % (2 * count)
    labels = label_components(2 * count, np.append(face, face + count), np.append(neighbour, opposite))
    return labels[:count], labels[count:]
