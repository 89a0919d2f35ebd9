"""Uniform sampling of the surface that the blast can reach."""

import numpy as np
from scipy.spatial import KDTree

from standoff.errors import StandoffError
from standoff.geometry.box_tree import Floats, Indices
from standoff.geometry.structure import SURFACE_TOLERANCE_M, Structure

SAMPLES_PER_POINT = 24
MIN_SAMPLE_COUNT = 12_000
RELAXATION_STEPS = 12
MIN_GAP_M = 0.05
SHARP_EDGE_COSINE = np.cos(np.radians(25))


def sample_surface(
    structure: Structure, count: int, ground: bool, loaded_only: bool
) -> tuple[Floats, Floats]:
    """Points and their normals: the centroids of `count` compact patches of about equal area."""
    exposed = structure.get_exposed_faces(ground) & (structure.loaded_faces | (not loaded_only))
    spacing = float(np.sqrt(structure.areas[exposed].sum() / count))
    points, normals = _sample_lattice(
        structure, structure.areas * exposed, max(MIN_SAMPLE_COUNT, SAMPLES_PER_POINT * count)
    )
    outside = points + min(MIN_GAP_M, spacing / 4) * normals
    in_open_air = ~structure.intersects_segments(points, outside) & ((outside[:, 2] > 0) | (not ground))
    # Solids that touch, but for rounding, keep their faces along the contact.
    in_open_air &= ~structure.contains_points(outside)
    points, normals = points[in_open_air], normals[in_open_air]
    if len(points) < count:
        raise StandoffError(f"structure: too little of its surface is in the open air for {count} probes.")

    # Counting the normal as distance keeps a patch from wrapping around an edge, or through a thin wall.
    embedding = np.hstack([points, 0.5 * spacing * normals])
    patch = _partition_equally(embedding, count)
    for _ in range(RELAXATION_STEPS):
        reassigned = KDTree(_compute_centroids(embedding, patch)).query(embedding)[1]
        emptied = np.bincount(reassigned, minlength=count) == 0
        while emptied.any():
            reassigned = np.where(emptied[patch], patch, reassigned)
            emptied = np.bincount(reassigned, minlength=count) == 0
        patch = reassigned

    margin = min(spacing / 4, 1.0)
    edge_penalty = np.maximum(0, 1 - _compute_edge_distances(structure, points, margin) / margin)
    cost = (
        np.linalg.norm(embedding - _compute_centroids(embedding, patch)[patch], axis=1)
        + 100 * spacing * edge_penalty
    )
    ranked = np.lexsort((cost, patch))
    selected = ranked[np.unique(patch[ranked], return_index=True)[1]]
    return points[selected].round(9) + 0.0, normals[selected].round(12) + 0.0


def _sample_lattice(structure: Structure, areas: Floats, count: int) -> tuple[Floats, Floats]:
    """A Fibonacci lattice, laid over the faces in proportion to their areas."""
    totals = np.cumsum(areas)
    positions = (np.arange(count) + 0.5) / count * totals[-1]
    face = np.searchsorted(totals, positions)
    depth = np.sqrt(np.clip((totals[face] - positions) / areas[face], 0, 1))[:, None]
    across = ((np.arange(count) + 0.5) * (np.sqrt(5) - 1) / 2 % 1)[:, None]
    a, b, c = structure.triangles[face].transpose(1, 0, 2)
    return a + depth * (b - a + across * (c - b)), structure.normals[face]


def _partition_equally(embedding: Floats, count: int) -> Indices:
    """Label `count` groups of equal size, by cutting each group across its longest side."""
    labels = np.empty(len(embedding), dtype=np.intp)
    pending = [(np.arange(len(embedding)), 0, count)]
    while pending:
        members, first, group_count = pending.pop()
        if group_count == 1:
            labels[members] = first
            continue
        member_points = embedding[members]
        members = members[np.argsort(member_points[:, member_points.var(axis=0).argmax()], kind="stable")]
        half = group_count // 2
        cut = len(members) * half // group_count
        pending += [(members[:cut], first, half), (members[cut:], first + half, group_count - half)]
    return labels


def _compute_centroids(embedding: Floats, patch: Indices) -> Floats:
    return (
        np.column_stack([np.bincount(patch, column) for column in embedding.T]) / np.bincount(patch)[:, None]
    )


def _compute_edge_distances(structure: Structure, points: Floats, margin: float) -> Floats:
    """The approximate distance from each point to a sharp edge, or infinity beyond `margin`."""
    edges = np.sort(structure.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
    first, second = np.lexsort(edges.T).reshape(-1, 2).T
    sharp = (structure.normals[first // 3] * structure.normals[second // 3]).sum(axis=1) < SHARP_EDGE_COSINE
    starts, ends = structure.vertices[edges[first[sharp]]].transpose(1, 0, 2)
    lengths = np.linalg.norm(ends - starts, axis=1) + SURFACE_TOLERANCE_M
    sample_counts = np.ceil(lengths / max(margin / 4, lengths.sum() / 1e6)).astype(int)
    edge = np.repeat(np.arange(len(sample_counts)), sample_counts)
    fraction = (
        np.arange(len(edge)) - (np.cumsum(sample_counts) - sample_counts)[edge] + 0.5
    ) / sample_counts[edge]
    tree = KDTree(starts[edge] + fraction[:, None] * (ends - starts)[edge])
    return tree.query(points, distance_upper_bound=margin)[0]
