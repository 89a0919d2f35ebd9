"""Conversion of a dataset to a surrogate's training rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from standoff.errors import StandoffError
from standoff.features.gains import Floats
from standoff.features.inputs import FEATURE_SETS, Sources, interpolate_free_air
from standoff.features.site import Site
from standoff.geometry import Probes, sample_surface_probes
from standoff.physics.loads import MESH_ERRORS, QUANTITIES
from standoff.physics.materials import AIR_SOUND_SPEED
from standoff.prediction.evaluation import predict_at_site
from standoff.prediction.mesh_error import reduce_case_errors
from standoff.scenarios import pack_scenarios
from standoff.storage import Dataset
from standoff.surrogates import Prediction, Surrogate
from standoff.surrogates.folds import Indices
from standoff.surrogates.metrics import compute_relative_errors
from standoff.training.positions import group_by_position, require_positions

# Surface points whose acoustic gains are stored. The gains at other points are interpolated from them.
ANCHOR_COUNT = 1000
# With fewer cases, the acoustic table is computed at a proportionally lower resolution.
CASES_FOR_FULL_DETAIL = 80
MAX_ROWS = 500_000
MIN_LOAD_RATIO = 1e-3


def get_feature_set(surrogate: Surrogate) -> str:
    return {"bdl-paper": "paper", "formula": "formula"}.get(surrogate.name, "physical")


@dataclass(frozen=True, eq=False)
class Samples:
    """`site` holds the probes, then points over the surface. `truth` is shaped (case, point, quantity).

    It covers the probes and, if the dataset has their loads, the surface points; NaN marks a missing value.
    `groups` indexes each case's source position.
    """

    feature_set: str
    site: Site
    sources: Sources
    truth: Floats
    groups: Indices
    probe_count: int

    @classmethod
    def from_dataset(cls, dataset: Dataset, feature_set: str) -> Self:
        """The acoustic table depends on the geometry and the sources only, so it leaks no loads."""
        sources = pack_scenarios(dataset.scenarios)
        require_positions(sources[1], validating=False)
        groups = group_by_position(sources[1])
        truth = np.stack([dataset.loads[name] for name in QUANTITIES], axis=-1)
        if not np.isfinite(truth).all():
            case, probe, quantity = np.argwhere(~np.isfinite(truth))[0]
            raise StandoffError(
                f"The dataset has no {QUANTITIES[quantity]} for scenario {dataset.scenarios[case].name!r} at "
                f"probe {dataset.probes.names[probe]!r}."
            )
        surface, point_order = _select_surface_points(dataset)
        if dataset.surface and dataset.surface_loads:
            loads = np.stack([dataset.surface_loads[name][:, point_order] for name in QUANTITIES], axis=-1)
            truth = np.concatenate([truth, loads], axis=1)
        points = np.vstack([dataset.probes.points, surface.points[point_order]])
        normals = np.vstack([dataset.probes.normals, surface.normals[point_order]])
        centre, gains = np.array(dataset.centre, float), None
        if feature_set == "physical" and dataset.config.get("scenarios", {}).get("zones"):
            feature_set = "zones"
        edges = np.zeros((len(points), 2, 3))
        if dataset.panels:
            edges[dataset.panel_indices] = dataset.panels.edges
            feature_set = "panels" if feature_set == "physical" else feature_set
        if feature_set in ("physical", "panels") and dataset.structure is not None:
            from standoff.features.tabulation import tabulate_gains

            detail = float(np.clip(len(groups) / CASES_FOR_FULL_DETAIL, 0.3, 1))
            pulse_length_m = _estimate_pulse_length_m(sources, points.mean(axis=0))
            gains = tabulate_gains(
                dataset.structure, dataset.ground, points, normals, sources[1], pulse_length_m, detail
            )
        site = Site.from_table(points, normals, dataset.ground, centre, gains, edges)
        return cls(feature_set, site, sources, truth, groups, len(dataset.probes))

    @property
    def cases(self) -> Indices:
        return np.arange(len(self.groups))

    @property
    def probes(self) -> Indices:
        return np.arange(self.probe_count)

    def get_training_points(self, surrogate: Surrogate) -> Indices:
        """Return the probes, and for `bdl` the surface points too. Other families scale to probes only."""
        point_count = self.truth.shape[1] if surrogate.name == "bdl" else 0
        return np.arange(max(self.probe_count, min(point_count, MAX_ROWS // len(self.groups))))

    def build_rows(self, cases: Indices, points: Indices) -> tuple[Floats, Floats, Indices]:
        """Return the inputs, the ratios of the loads to their physical estimates, and the groups."""
        X, estimate = FEATURE_SETS[self.feature_set](self.site[points], self.get_sources(cases))
        ratios = np.maximum(self.truth[cases][:, points].reshape(estimate.shape) / estimate, MIN_LOAD_RATIO)
        is_finite = np.isfinite(ratios).all(axis=1)
        return X[is_finite], ratios[is_finite], self.groups[cases].repeat(len(points))[is_finite]

    def fit_surrogate(
        self,
        surrogate: Surrogate,
        cases: Indices,
        points: Indices | None = None,
        calibration_group_count: int | None = None,
    ) -> Surrogate:
        """Return a fitted copy of `surrogate`."""
        points = self.get_training_points(surrogate) if points is None else points
        return replace(surrogate).fit(*self.build_rows(cases, points), calibration_group_count)

    def count_calibration_groups(self, surrogate: Surrogate) -> int:
        """Return the number of source positions that calibrate `surrogate` when it is fitted to all cases."""
        row_counts = np.isfinite(self.truth[:, self.get_training_points(surrogate)]).all(axis=-1).sum(axis=1)
        return surrogate.count_calibration_groups(self.groups.repeat(row_counts))

    def predict_loads(self, fitted: Surrogate, cases: Indices, site: Site | None = None) -> Prediction:
        site = self.site[: self.probe_count] if site is None else site
        return predict_at_site(fitted, self.feature_set, site, self.get_sources(cases))

    def compute_peak_mape(self, fitted: Surrogate, cases: Indices) -> float:
        peaks = self.predict_loads(fitted, cases).value[..., 0]
        return float(compute_relative_errors(self.probe_truth[cases, :, 0], peaks).mean())

    def get_sources(self, cases: Indices) -> Sources:
        return self.sources[0][cases], self.sources[1][cases], self.sources[2][cases]

    @cached_property
    def probe_truth(self) -> Floats:
        return self.truth[:, : self.probe_count]


def compute_mesh_error(dataset: Dataset) -> Floats | None:
    """Return the mesh error at each point of `Samples.site`, or None if `dataset` has no estimate."""
    point_order, probe_count = _select_surface_points(dataset)[1], len(dataset.probes)
    errors = np.full((len(dataset.scenarios), probe_count + len(point_order), len(MESH_ERRORS)), np.nan)
    for index, name in enumerate(MESH_ERRORS):
        errors[:, :probe_count, index] = dataset.loads.get(name, np.nan)
        if dataset.surface and name in dataset.surface_loads:
            errors[:, probe_count:, index] = dataset.surface_loads[name][:, point_order]
    return reduce_case_errors(errors)


def _select_surface_points(dataset: Dataset) -> tuple[Probes, Indices]:
    """Return the surface points and shuffled indices, so that any prefix is a uniform sample."""
    surface = dataset.surface
    if not (surface and dataset.surface_loads):
        empty = Probes((), np.empty((0, 3)), np.empty((0, 3)))
        surface = (
            sample_surface_probes(dataset.structure, ANCHOR_COUNT, dataset.ground)
            if dataset.structure
            else empty
        )
    return surface, np.random.default_rng(0).permutation(len(surface))[: 2 * ANCHOR_COUNT]


def _estimate_pulse_length_m(sources: Sources, position: Floats) -> float:
    scale = np.cbrt(sources[0])
    log_z = np.log(np.maximum(np.linalg.norm(sources[1] - position, axis=1), 1e-3) / scale)
    return float(np.exp(np.mean(interpolate_free_air(log_z)[3] + np.log(scale))) * AIR_SOUND_SPEED / 1e3)
