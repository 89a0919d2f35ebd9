"""The layout of model.h5. Every key here is part of the file format and must never change.

The deserialisers take the model's class as a parameter because the model modules import this one.
"""

from typing import TYPE_CHECKING, NamedTuple

from standoff import storage, surrogates
from standoff.errors import StandoffError
from standoff.features.gains import Floats, Gains
from standoff.features.inputs import FEATURE_SETS
from standoff.features.site import Site
from standoff.prediction.ranges import Limits, TrainedRange
from standoff.prediction.regions import ZoneRegion
from standoff.prediction.table_inputs import CategoryInput, Input, NumericInput
from standoff.storage.hdf5 import Tree

if TYPE_CHECKING:
    from standoff.prediction.campaign_model import CampaignModel
    from standoff.prediction.table_model import TableModel

PROVENANCE_KEYS = ("config", "solver", "cases", "missing")


class SimulatedCases(NamedTuple):
    """`sources` has rows of mass, position and velocity. `loads` is shaped (case, probe, [peak, impulse])."""

    sources: Floats
    loads: Floats


def serialize_campaign_model(model: "CampaignModel") -> Tree:
    site = model.site
    return {
        "type": "campaign",
        "surrogate": model.surrogate.to_state(),
        "feature_set": model.feature_set,
        "structure": storage.structure_to_tree(model.structure),
        "probes": storage.probes_to_tree(model.probes),
        "site": {
            "points": site.points,
            "normals": site.normals,
            "ground": site.ground,
            "centre": site.centre,
            **({"edges": site.edges} if model.panels else {}),
        },
        "gains": None if site.gains is None else _serialize_gains(site.gains),
        "trained_points": model.trained_point_count,
        "trained": {
            "limits": model.trained_range.limits,
            "off_aim_deg": model.trained_range.off_aim_deg,
            **_drop_unset(min_scaled_distance=model.trained_range.min_scaled_distance),
        },
        "unseen": model.unseen_point_scores,
        "mesh_check": model.mesh_check,
        **{key: model.provenance[key] for key in PROVENANCE_KEYS},
        "mesh_error": model.mesh_error,
        **_drop_unset(
            panels=storage.panels_to_tree(model.panels),
            zones=[_serialize_zone(zone) for zone in model.zones.values()],
            simulated=model.cases and {"sources": model.cases.sources, "loads": model.cases.loads},
        ),
    }


def deserialize_campaign_model(tree: Tree, model_class: type["CampaignModel"]) -> "CampaignModel":
    if tree["feature_set"] not in FEATURE_SETS:
        raise StandoffError(f"This model's feature set, {tree['feature_set']!r}, needs a newer Standoff.")
    site, gains = tree["site"], tree["gains"] and _deserialize_gains(tree["gains"])
    trained, cases = tree["trained"], tree.get("simulated")
    return model_class(
        surrogate=surrogates.deserialize_surrogate(tree["surrogate"]),
        feature_set=tree["feature_set"],
        structure=storage.structure_from_tree(tree["structure"]),
        probes=storage.probes_from_tree(tree["probes"]),
        site=Site.from_table(
            site["points"], site["normals"], site["ground"], site["centre"], gains, site.get("edges")
        ),
        trained_point_count=tree["trained_points"],
        trained_range=TrainedRange(
            _deserialize_limits(trained["limits"]),
            trained["off_aim_deg"],
            trained.get("min_scaled_distance", 0.0),
        ),
        zones={zone["name"]: _deserialize_zone(zone, site["centre"]) for zone in tree.get("zones", ())},
        panels=storage.panels_from_tree(tree.get("panels")),
        cases=cases and SimulatedCases(cases["sources"], cases["loads"]),
        unseen_point_scores=tree["unseen"],
        mesh_check=tree["mesh_check"],
        mesh_error=tree.get("mesh_error"),  # Absent in format version 1.
        provenance={key: tree[key] for key in PROVENANCE_KEYS},
    )


def serialize_table_model(model: "TableModel") -> Tree:
    return {
        "type": "table",
        "target": model.target,
        "inputs": [_serialize_input(column) for column in model.inputs],
        "surrogate": model.surrogate.to_state(),
        "validation": model.validation,
    }


def deserialize_table_model(tree: Tree, model_class: type["TableModel"]) -> "TableModel":
    inputs = [_deserialize_input(column) for column in tree["inputs"]]
    return model_class(
        tree["target"], inputs, surrogates.deserialize_surrogate(tree["surrogate"]), tree["validation"]
    )


def _drop_unset(**values: object) -> Tree:
    return {key: value for key, value in values.items() if value}


def _deserialize_limits(tree: Tree) -> Limits:
    return {name: (low, high) for name, (low, high) in tree.items()}


def _serialize_zone(zone: ZoneRegion) -> Tree:
    return {
        "name": zone.name,
        "vertices": zone.vertices,
        "is_polygon": zone.is_polygon,
        "limits": zone.limits,
        "case_positions": zone.case_positions,
    }


def _deserialize_zone(tree: Tree, centre: Floats) -> ZoneRegion:
    limits = _deserialize_limits(tree["limits"])
    return ZoneRegion(
        tree["name"], tree["vertices"], tree["is_polygon"], limits, centre, tree["case_positions"]
    )


def _serialize_gains(gains: Gains) -> Tree:
    return {
        "centre": gains.centre,
        "radius": gains.radius,
        "elevations": gains.elevations,
        "pulse_m": gains.pulse_m,
        "codes": gains.codes,
        "least": gains.minimum,
        "step": gains.step,
    }


def _deserialize_gains(tree: Tree) -> Gains:
    return Gains(
        centre=tree["centre"],
        radius=tree["radius"],
        elevations=tree["elevations"],
        pulse_m=tree["pulse_m"],
        codes=tree["codes"],
        minimum=tree["least"],
        step=tree["step"],
    )


def _serialize_input(column: Input) -> Tree:
    if isinstance(column, CategoryInput):
        return {"name": column.name, "categories": column.categories}
    return {
        "name": column.name,
        "low": column.low,
        "high": column.high,
        "typical": column.typical,
        "log": column.log,
    }


def _deserialize_input(tree: Tree) -> Input:
    if "categories" in tree:
        return CategoryInput(tree["name"], tree["categories"])
    return NumericInput(tree["name"], tree["low"], tree["high"], tree["typical"], tree["log"])
