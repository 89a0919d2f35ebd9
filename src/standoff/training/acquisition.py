"""Active learning: selection of the next scenarios to simulate."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from standoff.config import SurrogateSettings
from standoff.errors import StandoffError
from standoff.features.gains import Floats
from standoff.features.inputs import Sources
from standoff.prediction.evaluation import predict_at_site
from standoff.scenarios import Scenario, pack_scenarios
from standoff.storage import read_dataset
from standoff.surrogates import Surrogate
from standoff.surrogates.folds import Indices
from standoff.training.fitting import create_surrogate
from standoff.training.samples import Samples, get_feature_set

MAX_PROBES = 200


@dataclass(frozen=True)
class AcquisitionResult:
    """`peak_mape` is the peak's mean relative error on the test cases."""

    selected: list[Scenario]
    peak_mape: float


def select_next_scenarios(
    dataset_path: Path,
    candidates: Sequence[Scenario],
    batch_size: int,
    settings: SurrogateSettings,
    test_names: Collection[str],
) -> AcquisitionResult:
    """Train on all but the test cases, score on those, and select up to `batch_size` new candidates."""
    dataset, surrogate = read_dataset(dataset_path), create_surrogate(settings)
    samples = Samples.from_dataset(dataset, get_feature_set(surrogate))
    is_test = np.array([scenario.name in test_names for scenario in dataset.scenarios])
    if not is_test.any():
        raise StandoffError(f"{dataset_path}: contains none of the held-out test cases.")
    train_cases = np.flatnonzero(~np.isin(samples.groups, samples.groups[is_test]))
    fitted = samples.fit_surrogate(surrogate, train_cases)
    error = samples.compute_peak_mape(fitted, np.flatnonzero(is_test))
    # A candidate at a test case's position would leak that case into the training set.
    test_positions = {dataset.scenarios[case].position for case in np.flatnonzero(is_test)}
    simulated_sources = {
        (scenario.mass_kg, scenario.position, scenario.velocity) for scenario in dataset.scenarios
    }
    eligible = [
        scenario
        for scenario in candidates
        if scenario.position not in test_positions
        and (scenario.mass_kg, scenario.position, scenario.velocity) not in simulated_sources
        and scenario.name not in dataset.missing
    ]
    if not eligible:
        return AcquisitionResult([], error)
    selected = select_most_uncertain(samples, fitted, train_cases, pack_scenarios(eligible), batch_size)
    return AcquisitionResult([eligible[index] for index in selected], error)


def select_most_uncertain(
    samples: Samples, fitted: Surrogate, train_cases: Indices, candidates: Sources, batch_size: int
) -> list[int]:
    """Return the indices of the candidates with the largest relative interval width of the peak.

    The width is multiplied by the distance to the nearest simulated or selected source, so that a batch does
    not cluster.
    """
    site = samples.site[samples.probes[:: -(-samples.probe_count // MAX_PROBES)]]
    value, low, high = (
        band[..., 0] for band in predict_at_site(fitted, samples.feature_set, site, candidates)
    )
    uncertainty = (high - low).sum(axis=1) / value.sum(axis=1)
    points = _compute_source_coordinates(candidates, samples)
    simulated_points = _compute_source_coordinates(samples.get_sources(train_cases), samples)
    scale = np.maximum(np.ptp(np.vstack([points, simulated_points]), axis=0), 1e-9)
    scale[-3:] = scale[-3:].max() / 3  # Direction gets triple weight and one isotropic scale.
    points, simulated_points = points / scale, simulated_points / scale
    min_distances = np.min([np.linalg.norm(points - point, axis=1) for point in simulated_points], axis=0)
    selected: list[int] = []
    for _ in range(min(batch_size, len(points))):
        acquisition_values = uncertainty * min_distances
        acquisition_values[selected] = -1
        selected.append(int(acquisition_values.argmax()))
        min_distances = np.minimum(min_distances, np.linalg.norm(points - points[selected[-1]], axis=1))
    return selected


def _compute_source_coordinates(sources: Sources, samples: Samples) -> Floats:
    offsets = sources[1] - samples.site.centre
    distances = np.maximum(np.linalg.norm(offsets, axis=1), 1e-9)
    speeds = np.linalg.norm(sources[2], axis=1)
    return np.column_stack([np.log(sources[0]), np.log(distances), speeds, offsets / distances[:, None]])
