"""Which panel or point gives each face of a user's mesh its load."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from standoff.errors import emit_warning
from standoff.export.decks.placement import MIN_ALIGNMENT, RAY_OFFSET_M, MeshPlacement, raise_for_faces
from standoff.geometry import Probes
from standoff.geometry.box_tree import Floats, Indices
from standoff.storage import Dataset

NEIGHBOUR_COUNT = 12
OFF_PLANE_PENALTY = 4.0  # A step between parallel surfaces separates loads more than a distance along one.
RADIUS_PER_SPACING, MAX_RADIUS_M = 2.0, 10.0
PANEL_PLANE_TOLERANCE_M = 0.1

# The point in front of some faces, the point behind them or -1, and the faces' indices.
type LoadGroup = tuple[int, int, Indices]


class PointSelector:
    """A face whose centre is on a panel takes the panel's load. Any other takes that of the nearest probe or
    surface point that faces the same way or, if none is near, of its most loaded neighbour.
    """

    def __init__(self, placement: MeshPlacement, dataset: Dataset, points: Probes) -> None:
        """`points` are those of `concatenate_points`."""
        assert dataset.structure
        self.placement, self._panels = placement, _locate_panels(placement, dataset)
        self._free = np.flatnonzero(self._panels < 0)
        positions, normals = placement.contacts.points[self._free], placement.contacts.normals[self._free]
        candidates = np.setdiff1d(np.flatnonzero(points.normals.any(axis=1)), dataset.panel_indices)
        structure = dataset.structure
        area = structure.areas[structure.get_exposed_faces(dataset.ground) & structure.loaded_faces].sum()
        self._radius_m = min(RADIUS_PER_SPACING * np.sqrt(area / max(len(candidates), 1)), MAX_RADIUS_M)
        # The nearest points of any orientation, and the nearest that face the same way.
        neighbours = [np.zeros((len(positions), 0), int)]
        for weight in (0, self._radius_m) if len(candidates) else ():
            tree = KDTree(np.hstack([points.points, weight * points.normals])[candidates])
            ranks = range(1, min(NEIGHBOUR_COUNT, len(candidates)) + 1)
            neighbours.append(candidates[tree.query(np.hstack([positions, weight * normals]), ranks)[1]])
        self._neighbours = np.hstack(neighbours)
        offsets = points.points[self._neighbours] - positions[:, None]
        distances = np.linalg.norm(offsets, axis=2)
        self._is_near = distances <= self._radius_m
        is_aligned = np.vecdot(points.normals[self._neighbours], normals[:, None]) > MIN_ALIGNMENT
        costs = distances + OFF_PLANE_PENALTY * np.abs(np.vecdot(offsets, normals[:, None]))
        self._costs = np.where(is_aligned & self._is_near, costs, np.inf)

    def validate_loads(self, impulses_by_case: Iterable[Floats]) -> None:
        """Raise StandoffError unless each face has a load in each case. Warn about substitute points."""
        has_substitute = np.any([self.select_points(impulses)[1] for impulses in impulses_by_case], axis=0)
        if count := int(has_substitute.sum()):
            emit_warning(
                f"{self.placement.path}: {count:,} faces have no point within {self._radius_m:.2g} m that "
                "faces their way, and take the load of their most loaded neighbour. Add probes there."
            )

    def group_faces(self, impulses: Floats) -> list[LoadGroup]:
        selected, face_count = self.select_points(impulses)[0], len(self.placement.faces)
        fronts, backs = selected[:face_count], np.full(face_count, -1)
        backs[self.placement.contacts.face_indices[face_count:]] = selected[face_count:]
        backs[backs == fronts] = -1  # A substitute point must not cancel the load.
        order = np.lexsort((backs, fronts))
        starts = np.flatnonzero(np.diff(fronts[order]) | np.diff(backs[order])) + 1
        return [(fronts[faces[0]], backs[faces[0]], faces) for faces in np.split(order, starts)]

    def select_points(self, impulses: Floats) -> tuple[Indices, NDArray[np.bool_]]:
        """Return each contact's point, and whether it is a substitute that faces another way.

        `impulses` has a value for each point, which is NaN if the point has no load.
        """
        path, faces, contacts = self.placement.path, self.placement.faces, self.placement.contacts
        is_usable = self._is_near & np.isfinite(impulses[self._neighbours])
        is_unreachable = np.zeros(len(faces), bool)
        is_unreachable[contacts.face_indices[self._free[~is_usable.any(axis=1)]]] = True
        cause = f"lie outside every panel, with no load known within {self._radius_m:.2g} m"
        advice = "Add a panel or a probe there, or raise solver.surface_points."
        raise_for_faces(path, faces, is_unreachable, cause, advice)
        selected, is_substitute = self._panels.copy(), np.zeros(len(self._panels), bool)
        if len(self._free):
            costs = np.where(is_usable, self._costs, np.inf)
            is_substitute[self._free] = np.isinf(costs).all(axis=1)
            strongest = np.where(is_usable, impulses[self._neighbours], -np.inf).argmax(axis=1)
            ranks = np.where(is_substitute[self._free], strongest, costs.argmin(axis=1))
            selected[self._free] = self._neighbours[np.arange(len(ranks)), ranks]
        return selected, is_substitute


def _locate_panels(placement: MeshPlacement, dataset: Dataset) -> Indices:
    """Return the point index of the smallest panel that covers each contact, or -1."""
    contacts, indices = placement.contacts, dataset.panel_indices
    located, tree = np.full(len(contacts.points), -1), KDTree(contacts.points)
    if dataset.panels is None:
        return located
    edges, lengths = dataset.panels.edges, dataset.panels.sizes
    for panel in np.argsort(-lengths.prod(axis=1)):
        centre, normal = dataset.probes.points[indices[panel]], dataset.probes.normals[indices[panel]]
        half_sizes = np.r_[lengths[panel] / 2 + RAY_OFFSET_M, PANEL_PLANE_TOLERANCE_M]
        near = np.array(tree.query_ball_point(centre, np.linalg.norm(half_sizes)), int)
        axes = np.vstack([edges[panel] / lengths[panel, :, None], normal])
        is_inside = (np.abs((contacts.points[near] - centre) @ axes.T) <= half_sizes).all(axis=1)
        located[near[is_inside & (contacts.normals[near] @ normal > MIN_ALIGNMENT)]] = indices[panel]
    return located
