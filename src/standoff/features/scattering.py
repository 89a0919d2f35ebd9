"""How a rigid structure scatters a weak wave: linear acoustics, by boundary elements.

With the Laplace variable s (per metre travelled) and G = exp(-s r) / (4 pi r), the pressure obeys

    c(x) p(x) = p_incident(x) + integral of p(y) dG/dn(y) over the surface,

where c is the fraction of directions from x that lead into the air. The ground is modelled by images.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from standoff.features.gains import Floats
from standoff.geometry import Structure, sample_surface_probes
from standoff.threads import map_in_threads

Spectra = NDArray[np.complex64]

MIRROR = np.array([1.0, 1.0, -1.0])
# In patch widths: the longest edge of a patch's triangles, and the distance within which each is summed.
MAX_EDGE_RATIO, NEAR_FIELD_RATIO = 0.45, 2.0
PAIR_BATCH_SIZE = 200_000


@dataclass(frozen=True)
class Patches:
    """Surface patches of about equal area. Patch j is `triangles[starts[j]:starts[j + 1]]`."""

    points: Floats
    area_vectors: Floats
    triangles: Floats
    starts: NDArray[np.intp]
    width: float

    @classmethod
    def from_structure(cls, structure: Structure, ground: bool, count: int) -> "Patches":
        exposed = structure.get_exposed_faces(ground)
        width = float(np.sqrt(structure.areas[exposed].sum() / count))
        centres = sample_surface_probes(structure, count, ground, loaded_only=False)
        triangles = _bisect_triangles(structure.triangles[exposed], MAX_EDGE_RATIO * width)
        vectors = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
        normals = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
        tree = KDTree(np.hstack([centres.points, width * centres.normals]))
        patch = tree.query(np.hstack([triangles.mean(axis=1), width * normals]))[1]
        areas = np.array([np.bincount(patch, column, count) for column in vectors.T], float).T
        order = np.argsort(patch, kind="stable")
        starts = np.searchsorted(patch[order], np.arange(count + 1))
        return cls(centres.points, areas, triangles[order], starts, width)

    def compute_solid_angles(self, points: Floats) -> tuple[Floats, Floats]:
        """Each patch's distance, and its solid angle over 4 pi: positive where it faces the point."""
        distances = cdist(points, self.points)
        facing = points @ self.area_vectors.T - (self.points * self.area_vectors).sum(axis=1)
        angles = facing / np.maximum(distances, self.width) ** 3
        near = np.argwhere(distances < NEAR_FIELD_RATIO * self.width)
        sizes = np.diff(self.starts)
        for pairs in np.array_split(near, 1 + sizes[near[:, 1]].sum() // PAIR_BATCH_SIZE):
            point, patch = pairs.T
            pair = np.repeat(np.arange(len(pairs)), sizes[patch])
            triangle = np.arange(len(pair)) + (self.starts[patch + 1] - np.cumsum(sizes[patch]))[pair]
            corners = self.triangles[triangle] - points[point[pair], None]
            parts = _compute_triangle_solid_angles(corners, 1e-4 * self.width)
            angles[point, patch] = np.bincount(pair, parts, len(pairs))
            # A near patch acts mostly from its nearest part. Timing it from its centre lets a thin wall leak.
            weights = np.abs(parts) + 1e-12
            moments = np.bincount(pair, weights * np.linalg.norm(corners.mean(axis=1), axis=1), len(pairs))
            distances[point, patch] = moments / np.maximum(np.bincount(pair, weights, len(pairs)), 1e-12)
        return distances.astype(np.float32), (angles / (4 * np.pi)).astype(np.float32)


def solve_scattering(
    patches: Patches, ground: bool, points: Floats, sources: Floats, s: NDArray[np.complex128]
) -> Spectra:
    """The pressure at `points` from each source and, over ground, from its image.

    Shaped (direct or image, s, point, source). Each is relative to that wave at that point in free air.
    """
    count = len(patches.points)
    all_points = np.vstack([patches.points, points])
    sides = [all_points, all_points * MIRROR] if ground else [all_points]
    influences = map_in_threads(patches.compute_solid_angles, sides)
    open_fraction = np.maximum(1 + sum(angles.sum(axis=1) for _, angles in influences), np.float32(0.1))
    ranges = cdist(sources, np.vstack(sides)).T.reshape(len(sides), len(all_points), len(sources))
    paths, ranges = (ranges - ranges.min(axis=(0, 1))).astype(np.float32), ranges.astype(np.float32)
    result = np.empty((len(sides), len(s), len(points), len(sources)), np.complex64)

    def solve_frequency(index: int) -> None:
        variable = np.complex64(s[index])
        kernels = [
            angles * (1 + variable * distances) * _compute_delay_factor(variable, distances)
            for distances, angles in influences
        ]
        incident = _compute_delay_factor(variable, paths) / ranges
        fields = []
        # Over ground the problem splits into a part that is even in z and one that is odd.
        for kernel, wave in zip(_split_parity(kernels), _split_parity(list(incident)), strict=True):
            system = np.diag(open_fraction[:count]) - kernel[:count]
            surface = solve(system, wave[:count], overwrite_a=True, check_finite=False, assume_a="general")
            fields.append(
                (wave[count:] + kernel[count:] @ surface) / (len(sides) * open_fraction[count:, None])
            )
        result[:, index] = np.array(_split_parity(fields)) / incident[:, count:]

    map_in_threads(solve_frequency, range(len(s)))
    return result


def _split_parity(parts: list[Spectra]) -> list[Spectra]:
    return parts if len(parts) == 1 else [parts[0] + parts[1], parts[0] - parts[1]]


def _compute_delay_factor(s: np.complex64, paths: Floats) -> Spectra:
    """exp(-s path). NumPy's real functions are vectorised, and its complex one is not."""
    result = np.empty(paths.shape, np.complex64)
    magnitude, phase = np.exp(np.maximum(-s.real * paths, -40)), -s.imag * paths
    result.real, result.imag = magnitude * np.cos(phase), magnitude * np.sin(phase)
    return result


def _bisect_triangles(triangles: Floats, max_edge_length: float) -> Floats:
    finished = []
    while len(triangles):
        lengths = np.linalg.norm(np.roll(triangles, -1, axis=1) - triangles, axis=2)
        small = lengths.max(axis=1) <= max_edge_length
        finished.append(triangles[small])
        corners = (lengths[~small].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[~small], corners[:, :, None], axis=1).transpose(1, 0, 2)
        midpoint = (a + b) / 2
        triangles = np.concatenate([np.stack([a, midpoint, c], axis=1), np.stack([midpoint, b, c], axis=1)])
    return np.concatenate(finished)


def _compute_triangle_solid_angles(corners: Floats, plane_tolerance: float) -> Floats:
    """Of triangles seen from the origin (Van Oosterom and Strackee). Zero for one seen edge-on."""
    a, b, c = np.ascontiguousarray(corners.transpose(1, 2, 0))
    normal = np.cross(b - a, c - a, axis=0)
    la, lb, lc, twice_area = (np.sqrt((vector * vector).sum(axis=0)) for vector in (a, b, c, normal))
    volume = -(a * normal).sum(axis=0)
    denominator = (
        la * lb * lc + (a * b).sum(axis=0) * lc + (a * c).sum(axis=0) * lb + (b * c).sum(axis=0) * la
    )
    return np.where(np.abs(volume) > plane_tolerance * twice_area, 2 * np.arctan2(volume, denominator), 0.0)
