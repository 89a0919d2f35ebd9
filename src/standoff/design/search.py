"""The largest simulated and predicted loads in each region of a campaign's threat."""

from typing import NamedTuple

import numpy as np

from standoff.design.posterior import Posterior
from standoff.errors import StandoffError
from standoff.features.gains import Floats
from standoff.physics.loads import MESH_ERRORS, QUANTITIES
from standoff.prediction import CampaignModel
from standoff.prediction.envelope import (
    DESIGN_LOADS,
    ROWS_PER_BATCH,
    find_excluded_sources,
    split_sources,
    stack_sources,
)
from standoff.prediction.ranges import PARAMETERS, compute_scaled_distances, get_ring_limits, is_ring_design
from standoff.prediction.regions import Mask, Region, Ring, build_zone_regions
from standoff.scenarios import pack_scenarios
from standoff.scenarios.zones import MIN_SCALED_CLEARANCE
from standoff.storage import Dataset
from standoff.surrogates.folds import Indices

# A load is confirmed if its predicted maximum is at most this multiple of its largest simulated value.
TOLERANCE = 1.05
LOAD_NAMES = QUANTITIES[: len(DESIGN_LOADS)]


class Summary(NamedTuple):
    """Arrays shaped (point, design load). `bound` is the conditioned upper bound, without the mesh error."""

    simulated: Floats
    predicted: Floats
    bound: Floats
    candidate_indices: Indices

    @property
    def is_confirmed(self) -> Mask:
        return self.predicted <= TOLERANCE * self.simulated


def list_regions(model: CampaignModel) -> list[Region]:
    """Return the configured threat, including any part of it that the finished cases do not cover."""
    design = model.provenance["config"].get("scenarios", {})
    if zones := build_zone_regions(design, model.centre):
        return list(zones)
    limits = model.ranges
    if is_ring_design(design):
        configured = get_ring_limits(design)
        for name in PARAMETERS[:-1]:
            limits[name] = (
                min(limits[name][0], configured[name][0]),
                max(limits[name][1], configured[name][1]),
            )
        limits["azimuth_deg"] = configured["azimuth_deg"]
    return [Ring(limits, model.centre, model.ground)]


class RegionSearch:
    """`sources` and `candidates` are rows of mass, position and velocity. `loads` is (case, point, load)."""

    def __init__(self, model: CampaignModel, dataset: Dataset, region: Region) -> None:
        self.region, self.label = region, "The ring" if isinstance(region, Ring) else f"Zone {region.name!r}"
        sources = pack_scenarios(dataset.scenarios)
        cases = np.flatnonzero(region.contains_sources(sources))
        if not len(cases):
            raise StandoffError(f"{self.label} has no finished case. Raise scenarios.count.")
        self.case_names = np.array([dataset.scenarios[case].name for case in cases], object)
        self.sources = stack_sources(sources)[cases]
        self.loads = np.stack([dataset.loads[name][cases] for name in LOAD_NAMES], axis=-1)
        unknown = np.full(dataset.loads[LOAD_NAMES[0]].shape, np.nan)
        errors = np.stack([dataset.loads.get(name, unknown)[cases] for name in MESH_ERRORS], axis=-1)
        fallback = np.nan if model.mesh_error is None else model.mesh_error[: len(model.probes)]
        self.mesh_errors = np.where(np.isnan(errors), fallback, errors)
        self.candidates = self._generate_candidates(model)
        self.posterior = Posterior(model, self.sources, self.loads, self.candidates)

    def summarize_points(self, points: Indices) -> Summary:
        scales, parts = self.posterior.compute_margin_scales()[:, None, None], []
        for batch in np.array_split(points, 1 + len(points) * len(self.candidates) // ROWS_PER_BATCH):
            mean, margin = self.posterior.estimate_loads(batch)
            parts.append((mean.max(axis=0), (mean + scales * margin).max(axis=0), mean.argmax(axis=0)))
        predicted, bound, indices = map(np.concatenate, zip(*parts, strict=True))
        return Summary(self.loads[:, points].max(axis=0), np.exp(predicted), np.exp(bound), indices)

    def _generate_candidates(self, model: CampaignModel) -> Floats:
        # Case identities hash these values, so round away the bits that differ between machines.
        rows = stack_sources(self.region.build_sources(self.region.generate_candidates())).round(6) + 0.0
        rows = np.unique(rows, axis=0)
        rows = rows[~find_excluded_sources(model, self.region, split_sources(rows))]
        if model.structure is not None:
            distances = compute_scaled_distances(model.structure, split_sources(rows), MIN_SCALED_CLEARANCE)
            if (distances < MIN_SCALED_CLEARANCE).any():
                mass, x, y, z = rows[distances.argmin(), :4]
                raise StandoffError(
                    f"{self.label} includes {mass:g} kg at ({x:g}, {y:g}, {z:g}), under "
                    f"{MIN_SCALED_CLEARANCE:g} m/kg^(1/3) from the structure. Contact bursts are not "
                    "modelled, so it has no design loads: move it away from the structure."
                )
        return rows if len(rows) else self.sources
