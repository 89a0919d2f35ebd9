"""Loads at gauges that were added after a campaign, from the loads that it kept over the whole surface."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standoff.errors import StandoffError
from standoff.features.site import Site
from standoff.geometry import Probes
from standoff.physics.loads import LOAD_COLUMNS, QUANTITIES
from standoff.storage import Dataset

# A gauge is left empty if its neighbours with loads carry less than this of the weight.
MIN_VALID_WEIGHT = 0.5
# In spacings of the surface points, with a difference of direction counted as distance.
MAX_NEIGHBOUR_DISTANCE = 2.0


def interpolate_at_gauges(dataset: Dataset, gauges: Probes) -> tuple[Dataset, dict[str, tuple[float, float]]]:
    """The dataset with these gauges as its probes, and how far to trust that.

    The second gives, for each quantity, the 2.5th and 97.5th percentile of the relative error that the same
    method makes at the campaign's own probes, from the surface points alone.
    """
    surface, probes = dataset.surface, dataset.probes
    if surface is None or dataset.structure is None:
        raise StandoffError(
            "The dataset kept no loads over a surface (solver.surface_points). Use `standoff simulate`."
        )
    on_surface = probes.normals.any(axis=1)
    on_surface[dataset.panel_indices] = False  # A panel's load is a mean, not that at its centre.
    kept, own = (
        np.stack([loads[name] for name in LOAD_COLUMNS], 1)
        for loads in (dataset.surface_loads, dataset.loads)
    )
    own, points, normals = own[..., on_surface], probes.points[on_surface], probes.normals[on_surface]
    source_site = _build_source_site(
        np.vstack([surface.points, points]), np.vstack([surface.normals, normals])
    )
    target_site, distances = source_site.interpolate_points(gauges.points, gauges.normals)
    spacing = np.sqrt(
        dataset.structure.areas[dataset.structure.get_exposed_faces(dataset.ground)].sum() / len(surface)
    )
    for cause, rejected in {
        "is not on the structure's surface": ~gauges.normals.any(axis=1),
        "has no surface point near it that faces the same way": distances > MAX_NEIGHBOUR_DISTANCE * spacing,
    }.items():
        if rejected.any():
            raise StandoffError(
                f"Gauge {gauges.names[rejected.argmax()]} {cause}. Use `standoff simulate` for it."
            )
    errors = {}
    if on_surface.any():
        tried = _interpolate_loads(
            kept, _build_source_site(surface.points, surface.normals).interpolate_points(points, normals)[0]
        )
        for index, name in enumerate(QUANTITIES):
            low, high = np.nanquantile(tried[:, index] / own[:, index] - 1, [0.025, 0.975])
            errors[name] = (float(low), float(high))
    values = _interpolate_loads(np.concatenate([kept, own], axis=2), target_site).swapaxes(0, 1)
    return replace(
        dataset, probes=gauges, panels=None, loads=dict(zip(LOAD_COLUMNS, values, strict=True))
    ), errors


def _build_source_site(points: NDArray[np.float64], normals: NDArray[np.float64]) -> Site:
    return Site.from_table(points, normals, False, points.mean(axis=0), None)


def _interpolate_loads(values: NDArray[Any], target_site: Site) -> NDArray[np.float64]:
    interpolated = np.full((*values.shape[:2], len(target_site)), np.nan)
    for case, result in zip(values, interpolated, strict=True):
        near = case[:, target_site.rows]
        valid = (~np.isnan(near) * target_site.row_weights).sum(axis=2)
        np.divide(
            np.nansum(near * target_site.row_weights, axis=2),
            valid,
            out=result,
            where=valid >= MIN_VALID_WEIGHT,
        )
    return interpolated
