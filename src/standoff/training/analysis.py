"""Error analysis: scores by quantity, and the peak's scores by group of samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from standoff.features.gains import Floats
from standoff.physics.loads import QUANTITIES
from standoff.scenarios import pack_scenarios
from standoff.storage import Dataset
from standoff.surrogates import Prediction
from standoff.surrogates.folds import Indices
from standoff.surrogates.metrics import Scores, compute_relative_errors, compute_scores

# The paper's bins, extended to cover all values.
PEAK_EDGES = (0, 50, 100, 150, 400, np.inf)
DISTANCE_EDGES = (0, 3, 5, 7, 10, np.inf)
ERROR_THRESHOLDS = (0.1, 0.2, 0.3, 0.5)

type Mask = NDArray[np.bool_]


def score_by_quantity(truth: Floats, prediction: Prediction) -> dict[str, Scores]:
    return {
        name: compute_scores(truth[..., index], Prediction(*(band[..., index] for band in prediction)))
        for index, name in enumerate(QUANTITIES)
    }


@dataclass(frozen=True)
class ErrorAnalysis:
    """Arrays shaped (case, probe)."""

    peak: Floats
    scaled_distance: Floats
    has_line_of_sight: Mask
    is_surface_burst: Mask
    is_moving: Mask

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        masses, positions, velocities = pack_scenarios(dataset.scenarios)
        points, structure = dataset.probes.points, dataset.structure
        distance = np.linalg.norm(positions[:, None] - points, axis=2) / np.cbrt(masses)[:, None]
        has_line_of_sight = np.ones(distance.shape, bool)
        if structure is not None:
            has_line_of_sight = ~np.array(
                [structure.intersects_segments(position, points) for position in positions]
            )
        on_ground, is_moving = (positions[:, 2] == 0) & dataset.ground, velocities.any(axis=1)
        flags = (
            np.broadcast_to(np.reshape(flag, (-1, 1)), has_line_of_sight.shape)
            for flag in (on_ground, is_moving)
        )
        return cls(dataset.loads[QUANTITIES[0]], distance, has_line_of_sight, *flags)

    def score_by_group(self, prediction: Prediction, cases: Indices) -> dict[str, list[Scores]]:
        """Score the peaks of `cases`. `prediction` covers every case, and may have a leading repeat axis."""
        groups = {
            "peak_kpa": _build_bin_masks(self.peak, PEAK_EDGES),
            "scaled_distance": _build_bin_masks(self.scaled_distance, DISTANCE_EDGES),
            "exposure": {"lit": self.has_line_of_sight, "shadowed": ~self.has_line_of_sight},
            "source": {
                "surface burst": self.is_surface_burst,
                "air burst": ~self.is_surface_burst,
                "at rest": ~self.is_moving,
                "moving": self.is_moving,
            },
        }
        is_included = np.isin(np.arange(len(self.peak)), cases)[:, None]
        return {
            grouping: [
                self._score_group(label, mask & is_included, prediction)
                for label, mask in masks.items()
                if mask[cases].any()
            ]
            for grouping, masks in groups.items()
        }

    def _score_group(self, label: str, mask: Mask, prediction: Prediction) -> Scores:
        group_prediction = Prediction(*(band[..., 0][..., mask] for band in prediction))
        errors = compute_relative_errors(self.peak[mask], group_prediction.value)
        fractions_within = {
            str(threshold): float((errors <= threshold).mean()) for threshold in ERROR_THRESHOLDS
        }
        return {
            "label": label,
            "cases": int(mask.any(axis=1).sum()),
            **compute_scores(self.peak[mask], group_prediction),
            "within": fractions_within,
        }


def _build_bin_masks(values: Floats, edges: Sequence[float]) -> dict[str, Mask]:
    return {
        f"{low}-{high}" if np.isfinite(high) else f"over {low}": (values >= low) & (values < high)
        for low, high in pairwise(edges)
    }
