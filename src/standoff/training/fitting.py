"""Fitting a campaign's surrogate, and measuring its error at surface points outside the training set."""

from dataclasses import replace
from typing import Any

import numpy as np

from standoff import surrogates
from standoff.config import SurrogateSettings
from standoff.features.gains import Floats
from standoff.features.site import Site
from standoff.physics.loads import QUANTITIES
from standoff.prediction import CampaignModel
from standoff.prediction.envelope import DESIGN_LOADS, stack_sources
from standoff.prediction.ranges import TrainedRange
from standoff.prediction.regions import build_zone_regions
from standoff.prediction.serialization import SimulatedCases
from standoff.storage import Dataset
from standoff.surrogates import Surrogate
from standoff.surrogates.families.bdl import BayesianEnsemble
from standoff.surrogates.families.network import VariationalNetwork
from standoff.surrogates.folds import Indices, split_by_group
from standoff.surrogates.protocol import MIN_GROUPS
from standoff.training.cross_validation import Progress
from standoff.training.samples import Samples, compute_mesh_error, get_feature_set

# For peak, impulse, arrival and duration.
LOSS_WEIGHTS = [1.0, 0.4, 0.3, 0.1]
# Parameters that differ from a family's defaults, which are for tables.
CAMPAIGN_PARAMETERS: dict[str, dict[str, Any]] = {
    "bdl": {
        "members": 4,
        "calibration_folds": 6,
        "units": 128,
        "batch": 1024,
        "likelihood": "laplace",
        "kl_weight": 0.1,
        "decay": 0.3,
    },
}
MIN_SURFACE_POINTS = 20


def create_surrogate(settings: SurrogateSettings, family: str | None = None, **parameters: Any) -> Surrogate:
    """Return an unfitted surrogate for a campaign. `family` defaults to `settings.model`."""
    family = family or settings.model
    surrogate = surrogates.create(family, seed=settings.seed, log_target=family != "bdl-paper")
    if isinstance(surrogate, VariationalNetwork):
        surrogate.set_params(steps=settings.steps, loss_weights=LOSS_WEIGHTS)
    return surrogate.set_params(**CAMPAIGN_PARAMETERS.get(family, {}) | parameters)


def fit_campaign_model(
    dataset: Dataset,
    surrogate: Surrogate,
    progress: Progress | None = None,
    scores_unseen_points: bool = True,
) -> CampaignModel:
    """Fit a copy of `surrogate` to every case. Without `scores_unseen_points`, it serves the probes only."""
    progress = progress or (lambda fraction: None)
    samples = Samples.from_dataset(dataset, get_feature_set(surrogate))
    progress(0.25)
    fitted = samples.fit_surrogate(surrogate, samples.cases)
    progress(0.8)
    unseen_scores = score_unseen_points(samples, surrogate) if scores_unseen_points else None
    progress(1.0)
    design, centre = dataset.config.get("scenarios", {}), samples.site.centre
    zones = [zone.restrict_to_cases(samples.sources) for zone in build_zone_regions(design, centre)]
    return CampaignModel(
        surrogate=fitted,
        feature_set=samples.feature_set,
        structure=dataset.structure,
        probes=dataset.probes,
        site=samples.site,
        trained_point_count=len(samples.get_training_points(fitted)),
        trained_range=TrainedRange.from_sources(samples.sources, centre, design, dataset.structure),
        zones={zone.name: zone for zone in zones if zone},
        panels=dataset.panels,
        cases=SimulatedCases(
            stack_sources(samples.sources), samples.probe_truth[..., : len(DESIGN_LOADS)].astype(np.float32)
        ),
        unseen_point_scores=unseen_scores,
        mesh_check=dataset.mesh_check,
        mesh_error=compute_mesh_error(dataset),
        provenance={
            "config": dataset.config,
            "solver": {"name": dataset.solver, "version": dataset.solver_version},
            "cases": len(dataset.scenarios),
            "missing": dataset.missing,
        },
    )


def score_unseen_points(samples: Samples, surrogate: Surrogate) -> dict[str, Any] | None:
    """Score an additional fit at surface points and source positions that are both held out.

    The key `widening` is the interval scale for such points: the ratio of their 95th-percentile normalised
    error to that at training points. The keys are stored in the model file and must never change.
    """
    site = samples.site[: samples.truth.shape[1]]
    surface_points = np.flatnonzero(site.normals.any(axis=1) & ~site.edges.any(axis=(1, 2)))
    train_cases, test_cases = split_by_group(samples.groups, 5, seed=surrogate.seed)[0]
    if len(surface_points) < MIN_SURFACE_POINTS or len(set(samples.groups[train_cases])) < MIN_GROUPS:
        return None
    test_points = np.random.default_rng(surrogate.seed).permutation(surface_points)[::6]
    train_points = np.setdiff1d(samples.get_training_points(surrogate), test_points)
    reduced = replace(surrogate, calibration_folds=0)
    if isinstance(reduced, BayesianEnsemble):
        reduced.set_params(members=2, steps=reduced.get_step_count(len(train_cases) * len(train_points)) // 2)
    fitted = samples.fit_surrogate(reduced, train_cases, train_points)
    anchors = samples.site[np.setdiff1d(np.arange(len(samples.site)), test_points)]
    test_site = anchors.interpolate_points(
        samples.site.points[test_points], samples.site.normals[test_points]
    )[0]

    def compute_errors(site: Site, points: Indices) -> tuple[Floats, Floats]:
        """Return the signed relative errors, and the 95th percentile of |error| / interval width."""
        truth = samples.truth[test_cases][:, points]
        is_valid = (truth > 0).all(axis=-1)
        value, low, high = (band[is_valid] for band in samples.predict_loads(fitted, test_cases, site))
        normalised_errors = np.abs(value - truth[is_valid]) / (high - low + 1e-12)
        return value / truth[is_valid] - 1, np.quantile(normalised_errors, 0.95, axis=0)

    relative_errors, test_quantile = compute_errors(test_site, test_points)
    interval_scale = test_quantile / compute_errors(samples.site[train_points], train_points)[1]
    return {
        name: {
            "count": len(relative_errors),
            "mape": float(np.abs(relative_errors[:, index]).mean()),
            "bias": float(relative_errors[:, index].mean()),
            "widening": max(float(interval_scale[index]), 1.0),
        }
        for index, name in enumerate(QUANTITIES)
    }
