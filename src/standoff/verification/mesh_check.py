"""The mesh sensitivity rule: free-field runs against an empirical formula, and the mesh that this chooses."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from standoff.config import Config, MeshCheckSettings
from standoff.physics import empirical
from standoff.solvers import Case
from standoff.storage.mesh_verdict import MeshVerdict, Range, ResolutionResult
from standoff.verification.mesh_runs import EVALUATED_RANGE, clip_to_evaluated_range

Columns = dict[str, np.ndarray]

# Probes are placed to a micrometre, and the ends of a range belong to it.
_RANGE_TOLERANCE = 1e-4


class ProbeLoads(Protocol):
    @property
    def core_seconds(self) -> float: ...

    def get_column(self, name: str) -> np.ndarray: ...


def compare_with_reference(
    case: Case, loads: ProbeLoads, settings: MeshCheckSettings, campaign_range: Range
) -> Columns:
    """One row per probe of a free-field run. A moving source is compared for information only."""
    scale = np.cbrt(case.scenario.mass_kg)
    distance = np.linalg.norm(case.probes.points, axis=1)
    z = (distance / scale).round(5)
    speed = float(np.linalg.norm(case.scenario.velocity))
    cosine = case.probes.points @ case.scenario.velocity / (distance * speed) if speed else np.nan
    factor = (
        empirical.compute_directional_factor(z, speed, cosine, settings.directional_coefficient)
        if speed
        else 1
    )
    formula_peak = factor * empirical.get_peak_formula(settings.formula, settings.coefficients)(z)
    kb_peak = factor * empirical.incident_peak(z)
    kb_impulse = np.nan * z if speed else scale * empirical.incident_impulse(z)
    peak, impulse = loads.get_column("peak_kpa"), loads.get_column("impulse_pa_s")
    low, high = clip_to_evaluated_range(campaign_range) or (np.inf, 0)
    columns = {
        "resolution": case.resolution,
        "mass_kg": case.scenario.mass_kg,
        "cell_m": case.resolution * scale,
        "speed_m_s": round(speed, 6),
        "angle_deg": np.degrees(np.arccos(np.clip(cosine, -1, 1))).round(1),
        "distance_m": distance,
        "scaled_distance": z,
        "judged": (z >= low - _RANGE_TOLERANCE) & (z <= high + _RANGE_TOLERANCE) & (speed == 0),
        "peak_kpa": peak,
        "raw_peak_kpa": loads.get_column("raw_peak_kpa"),
        "formula_peak_kpa": formula_peak,
        "kb_peak_kpa": kb_peak,
        "peak_error": peak / formula_peak - 1,
        "peak_bias": peak / kb_peak - 1,
        "impulse_pa_s": impulse,
        "kb_impulse_pa_s": kb_impulse,
        "impulse_error": impulse / kb_impulse - 1,
        "core_seconds": loads.core_seconds,
    }
    return {name: np.broadcast_to(values, z.shape) for name, values in columns.items()}


def concatenate_tables(runs: list[Columns]) -> Columns:
    return {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}


def evaluate_mesh_convergence(
    runs: list[Columns], config: Config, campaign_range: Range, notes: list[str]
) -> MeshVerdict:
    """Select the coarsest resolution that passes, or else the finest. `solver.resolution` overrides this."""
    table, settings = concatenate_tables(runs), config.mesh_check
    results = tuple(
        _evaluate_resolution(
            resolution, [run for run in runs if run["resolution"][0] == resolution], settings
        )
        for resolution in sorted(set(table["resolution"].tolist()), reverse=True)
    )
    eligible = [result for result in results if config.solver.resolution in (None, result.resolution)]
    selected = next((result for result in eligible if result.passed), eligible[-1])
    errors = (selected.peak_error, selected.impulse_error)
    failed = selected.faulty_probe_count or any(abs(error or 0) > settings.tolerance for error in errors)
    static = (table["resolution"] == selected.resolution) & (table["speed_m_s"] == 0)
    z = table["scaled_distance"]
    in_range = (
        static & (z >= campaign_range[0] - _RANGE_TOLERANCE) & (z <= campaign_range[1] + _RANGE_TOLERANCE)
    )
    evaluated = in_range & table["judged"]

    def compute_bias(mask: np.ndarray) -> tuple[float | None, float | None]:
        return _find_worst_error(table["peak_bias"][mask]), _find_worst_error(table["impulse_error"][mask])

    peak_bias, impulse_bias = compute_bias(evaluated if evaluated.any() else in_range)
    verdict = MeshVerdict(
        status="passed" if selected.passed else "failed" if failed else "unchecked",
        resolution=selected.resolution,
        tolerance=settings.tolerance,
        formula=settings.formula,
        campaign_range=campaign_range,
        evaluated_range=clip_to_evaluated_range(campaign_range),
        peak_bias=peak_bias,
        impulse_bias=impulse_bias,
        resolutions=results,
        table=serialize_table(table),
    )
    sentences = _build_summary(verdict, selected, compute_bias(in_range & ~evaluated))
    return replace(verdict, summary=" ".join([*sentences, *notes]))


def create_unchecked_verdict(
    config: Config,
    summary: str = "The mesh check was skipped (mesh_check.skip), so the error from the mesh is unknown.",
) -> MeshVerdict:
    settings = config.mesh_check
    return MeshVerdict("unchecked", config.solver.resolution, settings.tolerance, settings.formula, summary)


def serialize_table(table: Columns) -> dict[str, list[Any]]:
    """JSON values, with None for a gap."""
    return {name: [v if v == v else None for v in values.tolist()] for name, values in table.items()}


def describe_verdict(verdict: MeshVerdict) -> str:
    """The table of meshes and the verdict, for a terminal."""
    lines = [f"{'resolution':>10}  {'peak':>7}  {'impulse':>7}  {'core-s':>8}"]
    lines += [
        f"{mesh.resolution:>10g}  {_format_percent(mesh.peak_error):>7}"
        f"  {_format_percent(mesh.impulse_error):>7}"
        f"  {mesh.core_seconds:>8.1f}  {'passes' if mesh.passed else mesh.note or 'fails'}"
        for mesh in verdict.resolutions
    ]
    return "\n".join([*lines, verdict.summary])


def _evaluate_resolution(
    resolution: float, runs: list[Columns], settings: MeshCheckSettings
) -> ResolutionResult:
    def select_evaluated(name: str) -> np.ndarray:
        return np.concatenate([run[name][run["judged"]] for run in runs])

    peak, impulse = (
        _find_worst_error(select_evaluated("peak_error")),
        _find_worst_error(select_evaluated("impulse_error")),
    )
    faulty = int(np.isnan(select_evaluated("peak_kpa")).sum())
    note = f"{faulty} probes gave no load" if faulty else "no probe in range" if peak is None else ""
    return ResolutionResult(
        resolution=resolution,
        passed=not note and max(abs(peak or 0), abs(impulse or 0)) <= settings.tolerance,
        peak_error=peak,
        impulse_error=impulse,
        peak_bias=_find_worst_error(select_evaluated("peak_bias")),
        faulty_probe_count=faulty,
        core_seconds=sum(float(run["core_seconds"][0]) for run in runs if not run["speed_m_s"][0]),
        note=note,
    )


def _find_worst_error(errors: np.ndarray) -> float | None:
    valid = errors[~np.isnan(errors)]
    return float(valid[np.abs(valid).argmax()]) if len(valid) else None


def _format_percent(error: float | None) -> str:
    return "-" if error is None else f"{error:+.1%}"


def _format_range(ends: Range | None) -> str:
    return f"{ends[0]:g} to {ends[1]:g}" if ends else "none"


def _build_summary(
    verdict: MeshVerdict, selected: ResolutionResult, outside: tuple[float | None, float | None]
) -> list[str]:
    formula = "the custom formula" if verdict.formula == "custom" else verdict.formula.title()
    own = _format_range(verdict.campaign_range)
    if verdict.status == "unchecked":
        sentences = [
            f"The mesh is unchecked: the campaign covers scaled distances {own}, and no probe lies both in "
            f"the judged range, {_format_range(EVALUATED_RANGE)}, and in the range of {formula}."
        ]
    else:
        sentences = [
            f"The mesh check {verdict.status} at resolution {verdict.resolution:g}: over scaled "
            f"distances {_format_range(verdict.evaluated_range)}, "
            f"the worst peak is {_format_percent(selected.peak_error)} "
            f"from {formula} and the worst impulse {_format_percent(selected.impulse_error)} "
            f"from Kingery-Bulmash, with {verdict.tolerance:.0%} allowed."
        ]
    if selected.faulty_probe_count:
        sentences.append(f"{selected.note}.")
    if outside[0] is not None:
        sentences.append(
            f"Where the campaign's range ({own}) is not judged, "
            f"the worst peak is {_format_percent(outside[0])} "
            f"from Kingery-Bulmash and the worst impulse {_format_percent(outside[1])}."
        )
    return sentences
