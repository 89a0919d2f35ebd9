"""The three kinds of grid coordinates, and their position in the world."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Frame:
    """Grid coordinates from `origin`: (0, radius, 0) in 1-D, (0, radius, axial) in 2-D, or Cartesian in 3-D.

    `basis` has the world direction of each grid axis as a row. With `has_ground`, coordinate 2 starts at a
    mirror.
    """

    dimension_count: int
    origin: Floats
    basis: Floats
    has_ground: bool = False

    @classmethod
    def create_spherical(cls, centre: ArrayLike) -> Self:
        return cls(1, np.array(centre, float), np.diag([0.0, 1.0, 0.0]))

    @classmethod
    def create_axisymmetric(cls, origin: ArrayLike, direction: ArrayLike, has_ground: bool = False) -> Self:
        axial = np.array(direction, float) / np.linalg.norm(direction)
        radial = np.cross(axial, np.eye(3)[np.abs(axial).argmin()])
        basis = np.array([np.zeros(3), radial / np.linalg.norm(radial), axial])
        return cls(2, np.array(origin, float), basis, has_ground)

    @classmethod
    def create_cartesian(cls, origin: ArrayLike, azimuth: float = 0.0, has_ground: bool = False) -> Self:
        cosine, sine = math.cos(azimuth), math.sin(azimuth)
        return cls(
            3,
            np.array(origin, float),
            np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]]),
            has_ground,
        )

    @property
    def axes(self) -> tuple[int, ...]:
        """The grid axes along which the flow varies."""
        return ((1,), (1, 2), (0, 1, 2))[self.dimension_count - 1]

    @property
    def axis_mask(self) -> NDArray[np.bool_]:
        return self.basis.any(axis=1)

    @property
    def mirrors(self) -> tuple[bool, bool, bool]:
        return False, self.dimension_count < 3, self.has_ground

    def transform_points(self, points: Floats) -> Floats:
        """Return the grid coordinates of world points, in metres."""
        offsets = points - self.origin
        if self.dimension_count == 3:
            return offsets @ self.basis.T
        axial = offsets @ self.basis[2]
        radius = np.linalg.norm(offsets - axial[..., None] * self.basis[2], axis=-1)
        return np.stack([np.zeros_like(radius), radius, axial], axis=-1)
