"""A surrogate of the loads on one structure."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from standoff.errors import StandoffError, emit_warning
from standoff.features.gains import Floats
from standoff.features.inputs import Sources
from standoff.features.site import Site
from standoff.geometry import Probes, Structure, read_probes
from standoff.geometry.panels import Panels
from standoff.physics.loads import MESH_ERRORS, QUANTITIES
from standoff.prediction.arguments import Bounds, select_probes
from standoff.prediction.columns import Columns, build_data_frame
from standoff.prediction.envelope import compute_envelope, select_regions
from standoff.prediction.evaluation import QueryPoints, interpolate_query_points, predict_at_site
from standoff.prediction.mesh_error import interpolate_mesh_error, widen_intervals
from standoff.prediction.ranges import PARAMETERS, Labels, Limits, TrainedRange, format_limits
from standoff.prediction.regions import ZoneRegion, describe_zone_violations
from standoff.prediction.serialization import SimulatedCases, serialize_campaign_model
from standoff.prediction.sweep import compute_campaign_sweep
from standoff.scenarios import Scenario, pack_scenarios, read_scenarios, validate_scenarios
from standoff.storage.hdf5 import PathLike, write_tree
from standoff.storage.mesh_verdict import MeshVerdict
from standoff.surrogates import Prediction, Surrogate
from standoff.tables import TableLike, convert_to_table

if TYPE_CHECKING:
    import pandas as pd

ROWS_PER_CHUNK = 100_000
MAX_ROWS = 100_000_000
MAX_LISTED_SCENARIOS = 5


@dataclass(frozen=True)
class PredictedLoads:
    """Arrays shaped (scenario, point, quantity). `reasons` maps out-of-range scenario indices to messages."""

    value: Floats
    low: Floats
    high: Floats
    in_range: NDArray[np.bool_]
    reasons: dict[int, str]


@dataclass(eq=False, kw_only=True)
class CampaignModel:
    """Loads on one structure, with 95% intervals. Get one from `standoff.load` or `standoff.train`."""

    surrogate: Surrogate
    feature_set: str
    structure: Structure | None
    probes: Probes
    site: Site  # The probes, then the surface points. The first `trained_point_count` are training points.
    trained_point_count: int
    trained_range: TrainedRange
    unseen_point_scores: (
        dict[str, dict[str, Any]] | None
    )  # By quantity: scores at held-out points and sources.
    mesh_check: dict[str, Any]
    provenance: dict[str, Any]
    mesh_error: Floats | None = None  # Shaped (point of `site`, MESH_ERRORS). None if the solver gave none.
    zones: dict[str, ZoneRegion] = field(default_factory=dict)  # Empty for a ring design.
    panels: Panels | None = None  # Their centres are the last of `probes`.
    cases: SimulatedCases | None = None  # None in a model that was stored without them.
    _cached_query_points: tuple[Probes, QueryPoints] | None = field(default=None, init=False)

    def __repr__(self) -> str:
        name = self.provenance["config"].get("name", "unnamed")
        limits = [f"zone {key}: {', '.join(format_limits(zone.limits))}" for key, zone in self.zones.items()]
        lines = [*(limits or format_limits(self.ranges)), self.describe_mesh_error()]
        return (
            f"CampaignModel {name!r}: {self.family} surrogate, {len(self.probes):,} probes, "
            f"{self.provenance['cases']:,} cases, mesh check {self.mesh_check['verdict']}\n"
            + textwrap.indent("\n".join(lines), "  ")
        )

    @property
    def family(self) -> str:
        """The surrogate family's name, such as `bdl`."""
        return self.surrogate.name

    @property
    def ground(self) -> bool:
        """Whether there is a rigid ground plane at z = 0."""
        return self.site.ground

    @property
    def centre(self) -> Floats:
        """The point from which distance, elevation and azimuth are measured."""
        return self.site.centre

    @property
    def ranges(self) -> Limits:
        """The trained (low, high) of mass_kg, distance_m, speed_m_s, elevation_deg and azimuth_deg."""
        return dict(self.trained_range.limits)

    @property
    def surface_error(self) -> float | None:
        """The peak's mean relative error at surface points that were not trained on, if it was measured."""
        return self.unseen_point_scores[QUANTITIES[0]]["mape"] if self.unseen_point_scores else None

    def predict(
        self, table: TableLike, points: TableLike | Probes | None = None, allow_failed_mesh: bool = False
    ) -> "pd.DataFrame":
        """Return loads with 95% intervals: one row for each scenario and point.

        Args:
            table: Scenarios (`mass_kg, x, y, z`; optionally `vx, vy, vz, scenario`), as a DataFrame, a
                mapping of columns or a path. One outside the trained range gives a StandoffWarning.
            points: A table of surface points (`x, y, z`; optionally `name`). Default: the probes.
            allow_failed_mesh: Warn instead of raising StandoffError if the mesh check failed.
        """
        scenarios, probes = self.read_queries(table), self.read_points(points)
        return build_data_frame(self.predict_columns(scenarios, probes, allow_failed_mesh))

    def envelope(
        self,
        *,
        mass_kg: Bounds | float | None = None,
        distance_m: Bounds | float | None = None,
        speed_m_s: Bounds | float | None = None,
        elevation_deg: Bounds | float | None = None,
        azimuth_deg: Bounds | float | None = None,
        zone: str | None = None,
        points: TableLike | Probes | None = None,
        allow_failed_mesh: bool = False,
    ) -> "pd.DataFrame":
        """Return each point's design loads (largest upper bounds) and the scenarios that govern them.

        Each parameter is (low, high) or one number, and defaults to its trained range. Bounds outside that
        range raise StandoffError. Loads between the probes, as in corners, can be higher: pass such
        positions as `points`. `points` and `allow_failed_mesh` are as in `predict`.

        A model with zones gives a row for each point and zone, or for `zone` alone, and takes only
        `mass_kg` and `speed_m_s`.
        """
        ranges = dict(
            zip(PARAMETERS, (mass_kg, distance_m, speed_m_s, elevation_deg, azimuth_deg), strict=True)
        )
        regions = select_regions(self, ranges, zone)
        return build_data_frame(compute_envelope(self, regions, self.read_points(points), allow_failed_mesh))

    def sweep(
        self,
        parameter: str,
        *,
        range: Bounds | None = None,
        count: int = 50,
        at: Mapping[str, float] | None = None,
        zone: str | None = None,
        probes: str | Sequence[str] | None = None,
        points: TableLike | Probes | None = None,
        allow_failed_mesh: bool = False,
    ) -> "pd.DataFrame":
        """Return loads against one parameter: the parameters, then the columns of `predict`.

        Args:
            parameter: A key of `ranges`. Its unit may be omitted, as in `mass`. In a zone it is
                mass_kg, position_m (along the line or perimeter), height_m or speed_m_s.
            range: The first and last value. Default: the trained range.
            count: The number of evenly spaced values.
            at: Values of the other parameters. Default: the middle of each trained range.
            zone: The zone's name, if the model has several.
            probes: The names of the probes or `points` to keep. Default: all.
            points, allow_failed_mesh: As in `predict`.
        """
        selected = self.read_points(points, probes)
        return build_data_frame(
            compute_campaign_sweep(self, parameter, range, count, at, selected, allow_failed_mesh, zone)
        )

    @property
    def mesh_verdict(self) -> MeshVerdict:
        """The typed form of `mesh_check`."""
        return MeshVerdict.from_json(self.mesh_check)

    def save(self, path: PathLike) -> None:
        """Write the model to an HDF5 file that `standoff.load` reads."""
        write_tree(path, "model", serialize_campaign_model(self))

    def get_zone(self, name: str | None) -> ZoneRegion:
        """`name` may be None if the model has exactly one zone."""
        if not self.zones:
            raise StandoffError(f"There is no zone {name!r}: this model's campaign has no zones.")
        if name is None and len(self.zones) == 1:
            return next(iter(self.zones.values()))
        if name not in self.zones:
            cause = (
                "Name a zone with --zone (zone= in Python)" if name is None else f"There is no zone {name!r}"
            )
            raise StandoffError(f"{cause}. Choose from: {', '.join(self.zones)}.")
        return self.zones[name]

    def describe_violations(self, sources: Sources, labels: Labels | None = None) -> dict[int, str]:
        """Map the index of each out-of-range source to a message, which uses `labels` or column names."""
        messages = (
            describe_zone_violations(list(self.zones.values()), sources, labels)
            if self.zones
            else self.trained_range.describe_ring_violations(sources, self.centre, self.structure, labels)
        )
        for index, text in self.trained_range.describe_aim_violations(sources, self.centre).items():
            messages.setdefault(index, []).append(text)
        return {index: "; ".join(messages[index]) for index in sorted(messages)}

    def read_queries(self, source: TableLike) -> list[Scenario]:
        table = convert_to_table(source)
        scenarios = read_scenarios(table)
        self.validate_scenarios(scenarios, table.source)
        return scenarios

    def validate_scenarios(self, scenarios: Sequence[Scenario], source: object = "") -> None:
        """Raise StandoffError for a physically impossible scenario. `source` prefixes the message."""
        masses, positions, _ = pack_scenarios(scenarios)
        structure = self.structure
        if structure is not None:
            # The mesh intersection test is slower than the prediction. Skip it if every source is further
            # from the bounding box than cbrt(mass_kg) metres, which exceeds the charge radius.
            gaps = np.maximum(structure.bounds[0] - positions, positions - structure.bounds[1]).max(axis=1)
            structure = None if (gaps > np.cbrt(masses)).all() else structure
        validate_scenarios(scenarios, structure, self.ground, source)

    def read_points(
        self, points: TableLike | Probes | None, names: str | Sequence[str] | None = None
    ) -> Probes:
        """Return `points`, or the model's probes, restricted to `names` if those are given."""
        probes = self.probes if points is None else points
        if not isinstance(probes, Probes):
            table = convert_to_table(probes)
            if not len(table):
                raise StandoffError(f"{table.source}: has no points.")
            probes = read_probes(table, self.structure, self.ground)
        return probes if names is None else select_probes(probes, names)

    def predict_columns(
        self, scenarios: Sequence[Scenario], probes: Probes, allow_failed_mesh: bool
    ) -> Columns:
        """Return the table of `predict`, with its warnings, without importing pandas."""
        loads = self.predict_loads(scenarios, probes, allow_failed_mesh)
        self.warn_about_limitations(scenarios, loads.reasons)
        return self._build_columns(scenarios, probes, loads)

    def predict_chunks(
        self, scenarios: Sequence[Scenario], probes: Probes, allow_failed_mesh: bool
    ) -> Iterator[Columns]:
        """Yield the table of `predict` in bounded memory. The caller calls `warn_about_limitations`."""
        _validate_row_count(len(scenarios), len(probes))
        batch_size = max(ROWS_PER_CHUNK // len(probes), 1)
        for start in range(0, len(scenarios), batch_size):
            batch = scenarios[start : start + batch_size]
            yield self._build_columns(batch, probes, self.predict_loads(batch, probes, allow_failed_mesh))

    def predict_loads(
        self,
        scenarios: Sequence[Scenario],
        probes: Probes | None = None,
        allow_failed_mesh: bool = False,
        labels: Labels | None = None,
    ) -> PredictedLoads:
        """Return the loads as arrays, without warnings. `labels` gives the display names in `reasons`."""
        self.validate_mesh_verdict(allow_failed_mesh)
        query_points, sources = self.get_query_points(probes), pack_scenarios(scenarios)
        _validate_row_count(len(scenarios), len(query_points.site))
        reasons = self.describe_violations(sources, labels)
        in_range = np.ones(len(scenarios), bool)
        in_range[list(reasons)] = False
        return PredictedLoads(*self.evaluate_surrogate(sources, query_points), in_range, reasons)

    def evaluate_surrogate(self, sources: Sources, query_points: QueryPoints) -> Prediction:
        """Predict without checking the mesh verdict, the sources or the trained range."""
        value, low, high = predict_at_site(self.surrogate, self.feature_set, query_points.site, sources)
        if (scale := query_points.interval_scale) is not None:
            low, high = value * (low / value) ** scale, value + (high - value) * scale
        prediction = Prediction(value, low, high)
        if self.mesh_error is not None:
            widen_intervals(prediction, interpolate_mesh_error(self.mesh_error, query_points.site))
        return prediction

    def get_query_points(self, probes: Probes | None = None) -> QueryPoints:
        """Return the feature lookup for `probes`. The most recent result is cached."""
        probes = self.probes if probes is None else probes
        cached = self._cached_query_points
        if cached is None or cached[0] is not probes:
            index_by_name = {name: index for index, name in enumerate(self.probes.names)}
            indices = np.array([index_by_name.get(name, -1) for name in probes.names])
            # The model's own rows are selected by name, since a panel and a probe may share a position.
            if (indices >= 0).all() and np.array_equal(self.probes.points[indices], probes.points):
                query_points = QueryPoints(self.site[indices])
            else:
                query_points = interpolate_query_points(
                    probes, self.site, self.trained_point_count, self.unseen_point_scores
                )
            cached = self._cached_query_points = probes, query_points
        return cached[1]

    def validate_mesh_verdict(self, allow_failed_mesh: bool) -> None:
        if self.mesh_check["verdict"] == "failed" and not allow_failed_mesh:
            raise StandoffError(
                f"This model failed the mesh check: {self.describe_bias()}. Rerun the campaign on a "
                "finer mesh, or accept the bias with --allow-failed-mesh (allow_failed_mesh=True in Python)."
            )

    def warn_about_limitations(
        self, scenarios: Sequence[Scenario] = (), reasons: dict[int, str] | None = None
    ) -> None:
        """Warn about out-of-range `scenarios`, a mesh check that did not pass and uncalibrated intervals."""
        if reasons is None:
            reasons = self.describe_violations(pack_scenarios(scenarios))
        if reasons:
            lines = [f"{scenarios[i].name}: {reasons[i]}" for i in list(reasons)[:MAX_LISTED_SCENARIOS]]
            if len(reasons) > len(lines):
                lines.append(f"and {len(reasons) - len(lines):,} more")
            emit_warning(
                f"{len(reasons):,} of {len(scenarios):,} scenarios are outside the trained range (in_range "
                "is false). Their loads and intervals are unreliable.\n  " + "\n  ".join(lines)
            )
        if self.mesh_check["verdict"] == "failed":
            emit_warning(
                f"the mesh check failed: {self.describe_bias()}. The loads are not corrected for it."
            )
        elif self.mesh_check["verdict"] == "unchecked":
            emit_warning(f"the simulations' mesh was not checked. {self.describe_mesh_error()}")
        if note := self.surrogate.calibration_.note:
            emit_warning(note)

    def describe_mesh_error(self) -> str:
        """Return a sentence that states the mesh error in the intervals at the probes, or its omission."""
        if self.mesh_error is None:
            return "The intervals omit the mesh error: the simulations have no estimate of it."
        errors = self.mesh_error[: len(self.probes)]
        (peak, impulse), (max_peak, max_impulse) = np.median(errors, axis=0), errors.max(axis=0)
        return (
            f"The intervals include the mesh error: {peak:.1%} in peak and {impulse:.1%} in impulse at the "
            f"median probe, and at most {max_peak:.1%} and {max_impulse:.1%}."
        )

    def describe_bias(self) -> str:
        biases = self._get_mesh_biases().items()
        phrases = [f"{name}s are off by up to {bias:+.0%}" for name, bias in biases if bias is not None]
        return f"{' and '.join(phrases)} against Kingery-Bulmash" if phrases else "the bias is not known"

    def _get_mesh_biases(self) -> dict[str, float | None]:
        return {name: (self.mesh_check.get("bias") or {}).get(name) for name in ("peak", "impulse")}

    def build_mesh_columns(self, probes: Probes, scenario_count: int = 1) -> Columns:
        """Return the verdict, the measured biases if the check failed, and the included mesh errors."""
        row_count = scenario_count * len(probes)
        columns = {"mesh_check": np.array([self.mesh_check["verdict"]], object).repeat(row_count)}
        if self.mesh_check["verdict"] == "failed":
            for name, bias in self._get_mesh_biases().items():
                columns[f"mesh_{name}_bias"] = np.full(row_count, bias, float)
        errors = (
            np.full((len(probes), len(MESH_ERRORS)), np.nan)
            if self.mesh_error is None
            else interpolate_mesh_error(self.mesh_error, self.get_query_points(probes).site)
        )
        return columns | dict(zip(MESH_ERRORS, np.tile(errors.T, scenario_count), strict=True))

    def build_part_columns(self, probes: Probes, scenario_count: int = 1) -> Columns:
        """Return the `part` column, if the structure has named parts."""
        if self.structure is None or not self.structure.parts:
            return {}
        return {
            "part": np.tile(self.structure.find_part_names(probes.points, probes.normals), scenario_count)
        }

    def _build_columns(self, scenarios: Sequence[Scenario], probes: Probes, loads: PredictedLoads) -> Columns:
        columns: Columns = {
            "scenario": np.array([scenario.name for scenario in scenarios], object).repeat(len(probes)),
            "probe": np.tile(np.array(probes.names, object), len(scenarios)),
            **dict(zip("xyz", np.tile(probes.coordinates.T, len(scenarios)), strict=True)),
        }
        for index, name in enumerate(QUANTITIES):
            for suffix, values in ("", loads.value), ("_low", loads.low), ("_high", loads.high):
                columns[name + suffix] = values[..., index].ravel()
        columns["in_range"] = loads.in_range.repeat(len(probes))
        return (
            columns
            | self.build_mesh_columns(probes, len(scenarios))
            | self.build_part_columns(probes, len(scenarios))
        )


def _validate_row_count(scenario_count: int, point_count: int) -> None:
    if scenario_count * point_count > MAX_ROWS:
        raise StandoffError(
            f"{scenario_count:,} scenarios at {point_count:,} points exceed the limit of {MAX_ROWS:,} rows. "
            "Split the table."
        )
