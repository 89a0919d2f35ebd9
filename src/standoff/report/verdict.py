"""The verdict on a campaign's loads and model, and the findings behind it. docs/report.md has the rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from standoff.report.document import Finding, Level
from standoff.report.formatting import (
    MISSING_VALUE,
    format_count,
    format_formula_name,
    format_label,
    format_number,
    format_percent,
    format_position,
    format_quantity,
    format_range,
    normalize_range,
)
from standoff.storage.mesh_verdict import MeshVerdict
from standoff.surrogates.calibration import MIN_CALIBRATION_GROUPS

if TYPE_CHECKING:
    from standoff.prediction import CampaignModel
    from standoff.report.results import Results
    from standoff.storage import Dataset

CAUTION_ERROR, MAX_ERROR = 0.10, 0.25
CAUTION_COVERAGE, MIN_COVERAGE = 0.90, 0.80
MIN_GROUP_CASES = 10  # coverage of fewer cases is dominated by sampling noise
SEVERITY_ORDER: tuple[Level, ...] = ("bad", "caution", "good", "note")
GROUP_NAMES = {
    "peak_kpa": ("Peak", "kPa"),
    "scaled_distance": ("Scaled distance", "m/kg^(1/3)"),
}


@dataclass(frozen=True)
class Tile:
    title: str
    value: str
    text: str
    level: Level = "note"


@dataclass(frozen=True)
class Verdict:
    unsorted_findings: list[Finding]
    tiles: list[Tile]
    ranges: dict[str, dict[str, str]]  # by ring or zone, then by parameter

    @property
    def findings(self) -> list[Finding]:
        """In descending order of severity."""
        return sorted(self.unsorted_findings, key=lambda finding: SEVERITY_ORDER.index(finding.level))

    @property
    def headline(self) -> Finding:
        level = self.findings[0].level
        reasons = " ".join(f"{finding.title}." for finding in self.findings if finding.level == level)
        if level == "bad":
            return Finding(level, "Do not use this model for design", reasons)
        if level == "caution":
            return Finding(level, "Use these loads with caution", reasons)
        text = "The mesh passed its check, and the intervals covered the loads at held-out source positions."
        return Finding("good", "This model can be trusted inside its trained range", text)


def evaluate_results(results: Results) -> Verdict:
    mesh = evaluate_mesh_check(results.dataset.mesh_verdict)
    findings = [
        mesh,
        *_evaluate_simulations(results),
        *_evaluate_surrogate(results),
        *_evaluate_design_loads(results),
        *_evaluate_stages(results),
    ]
    return Verdict(findings, _build_tiles(results, mesh.level), _describe_ranges(results))


def _describe_ranges(results: Results) -> dict[str, dict[str, str]]:
    model, units = results.model, results.units
    simulated = results.compute_parameters(results.dataset.scenarios)
    ring = model.ranges if model else {key: (values.min(), values.max()) for key, values in simulated.items()}
    zones = {f"Covered in {name}": zone.limits for name, zone in model.zones.items()} if model else {}
    return {
        title: {
            format_label(key, units): format_range(*units.convert_from_si(key, normalize_range(key, *bounds)))
            for key, bounds in limits.items()
        }
        for title, limits in (zones or {"Range covered": {key: ring[key] for key in simulated}}).items()
    }


def evaluate_model(model: CampaignModel, reason: str) -> Verdict:
    """Return the verdict on a model without its campaign's results. `reason` says why they are absent."""
    findings = [
        evaluate_mesh_check(model.mesh_verdict),
        Finding("caution", "The surrogate's error and coverage are unknown", reason),
        *evaluate_calibration(model),
        evaluate_mesh_error(model),
    ]
    return Verdict(findings, [], {})


def evaluate_mesh_check(check: MeshVerdict) -> Finding:
    bias_text = ""
    if check.peak_bias is not None:
        bias_text = (
            f"Against Kingery-Bulmash in free air, the worst error is {format_percent(check.peak_bias, '+')} "
            f"in peak and {format_percent(check.impulse_bias, '+')} in impulse."
        )
        if check.peak_bias > 0 and (lowest := _find_min_peak_bias(check)) < 0:
            bias_text += f" The lowest peak is at {format_percent(lowest)}."
    if check.status == "passed":
        formula = check.formula
        reference = "" if formula == "kingery-bulmash" else f" on the {format_formula_name(formula)} formula"
        text = f"{bias_text} The tolerance is {100 * check.tolerance:g}%{reference}."
        if min(value or 0 for value in check.biases.values()) < -CAUTION_ERROR:
            return Finding("caution", f"Mesh check passed, but loads are over {CAUTION_ERROR:.0%} low", text)
        return Finding("good", "Mesh check passed", text)
    if check.status == "failed":
        low = any(value is not None and value < 0 for value in check.biases.values())
        effect = "Loads that are too low are unsafe. " if low else ""
        text = f"{bias_text} {effect}No load or interval here is corrected for this bias."
        return Finding("bad", "Mesh check failed", text.strip())
    text = (
        f"{check.summary} {bias_text}".strip()
        + " Nothing shows that the mesh resolves the shock, and a coarse mesh gives peaks that are too low."
    )
    return Finding("caution", "Mesh not checked", text.strip())


def evaluate_mesh_error(model: CampaignModel) -> Finding:
    text = model.describe_mesh_error()
    if model.mesh_error is None:
        return Finding("note", "Mesh error omitted", text)
    text += " Reported coverage is of the surrogate's own, narrower interval."
    return Finding("note", "Mesh error included", text)


def _find_min_peak_bias(check: MeshVerdict) -> float:
    """Return the most negative peak bias, which a larger positive bias hides from `check.peak_bias`."""
    rows = zip(*(check.table.get(key, ()) for key in ("resolution", "judged", "peak_bias")), strict=True)
    return min(
        (bias or 0 for mesh, is_checked, bias in rows if is_checked and mesh == check.resolution),
        default=0,
    )


def iterate_coverage_groups(metrics: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for key, groups in metrics["groups"].items():
        for group in groups:
            name, unit = GROUP_NAMES.get(key, ("", ""))
            yield f"{name} {group['label']} {unit}" if unit else group["label"].capitalize(), group


def evaluate_calibration(model: CampaignModel | None) -> Iterator[Finding]:
    if model and (calibration := model.surrogate.calibration_).note:
        has_too_few_cases = calibration.groups > 0 or model.provenance["cases"] < MIN_CALIBRATION_GROUPS
        title = "Too few cases to calibrate" if has_too_few_cases else "The intervals are not calibrated"
        yield Finding("caution", title, calibration.note)


def _build_tiles(results: Results, mesh_level: Level) -> list[Tile]:
    check = results.dataset.mesh_verdict
    mesh = f"worst peak against Kingery-Bulmash; impulse {format_percent(check.impulse_bias, '+')}"
    tiles = [
        Tile(
            "Free-air bias",
            format_percent(check.peak_bias, "+"),
            mesh if check.peak_bias is not None else "not measured",
            mesh_level,
        )
    ]
    if results.metrics:
        peak, impulse = results.metrics["test"], results.metrics["quantities"]["impulse_pa_s"]["test"]
        error = f"mean, in peak, at unseen positions; impulse {format_percent(impulse['mape'])}"
        coverage = (
            f"of unseen peaks in the surrogate's 95% interval; {format_percent(peak['above'])} above it"
        )
        tiles.append(
            Tile("Surrogate error", format_percent(peak["mape"]), error, _classify_error(peak["mape"]))
        )
        tiles.append(
            Tile(
                "Interval coverage", format_percent(peak["picp"]), coverage, _classify_coverage(peak["picp"])
            )
        )
    else:
        tiles += [
            Tile(title, MISSING_VALUE, "not measured") for title in ("Surrogate error", "Interval coverage")
        ]
    peak, impulse = (
        format_quantity(key, np.nanmax(results.get_sample_loads(key)), results.units)
        for key in ("peak_kpa", "impulse_pa_s")
    )
    text = f"at any point in any case; largest impulse {impulse}"
    return [*tiles, Tile("Largest simulated peak", peak, text)]


def _classify_error(mape: float | None) -> Level:
    return "bad" if mape is None or mape > MAX_ERROR else "caution" if mape > CAUTION_ERROR else "good"


def _classify_coverage(picp: float) -> Level:
    return "bad" if picp < MIN_COVERAGE else "caution" if picp < CAUTION_COVERAGE else "good"


def _evaluate_simulations(results: Results) -> Iterator[Finding]:
    dataset, check = results.dataset, results.dataset.mesh_verdict
    if dataset.missing:
        names = ", ".join(list(dataset.missing)[:8]) + (" and others" if len(dataset.missing) > 8 else "")
        title = f"{len(dataset.missing):,} of {len(dataset.missing) + len(dataset.scenarios):,} cases missing"
        yield Finding("caution", title, f"Left out: {names}. The scenario design lists each with its cause.")
    if not results.get_setting("source", "afterburn", True):
        yield Finding(
            "caution", "Afterburn is off", "Without it, TNT gives about a fifth too little impulse."
        )
    if not results.get_setting("extraction", "recover_peaks", True):
        yield Finding(
            "caution", "Peaks are raw", "The mesh clips the shock, and the lost peak was not recovered."
        )
    peaks, at_probes = np.fmax.reduce(results.get_sample_loads("peak_kpa")), dataset.loads["peak_kpa"].max()
    if np.nanmax(peaks) > (1 + CAUTION_ERROR) * at_probes:
        position = format_position(results.samples.points[np.nanargmax(peaks)], results.units)
        largest, probed = (
            format_quantity("peak_kpa", peak, results.units) for peak in (np.nanmax(peaks), at_probes)
        )
        text = (
            f"The surface reached {largest} at {position}, and no probe more than {probed}. For such "
            "positions, give `standoff envelope` your own points."
        )
        yield Finding("note", "The probes miss the largest peak", text)
    if check.evaluated_range:
        (low, high), (nearest, farthest) = check.evaluated_range, results.scaled_distances
        if nearest < 0.95 * low or farthest > 1.05 * high:
            text = (
                f"Probes lie at scaled distances of {format_range(nearest, farthest, 'm/kg^(1/3)')}, and the "
                f"mesh was judged from {format_range(low, high)}. The mesh study gives the bias outside that."
            )
            far_outside = nearest < low / 2 or farthest > 2 * high
            yield Finding(
                "caution" if far_outside else "note", "Some probes lie outside the checked range", text
            )
    meshes = check.resolutions if check.status == "passed" else []
    if failed := [mesh for mesh in meshes if mesh.resolution < (check.resolution or 0) and not mesh.passed]:
        resolutions = " and ".join(format_number(mesh.resolution) for mesh in failed)
        text = (
            f"The check passed at resolution {format_number(check.resolution)} but not at {resolutions}, "
            "so the free-air loads have not converged."
        )
        yield Finding("caution", "A finer mesh failed the check", text)
    refinement = dataset.mesh_check.get("structure") or {}
    if "median_change" in refinement:
        text = (
            f"On a finer mesh, one scenario's peaks change by {format_percent(refinement['median_change'])} "
            f"at the median probe, and by at most {format_percent(refinement['p90_change'])} at nine probes "
            "in ten."
        )
        if refinement["p90_change"] > check.tolerance:
            yield Finding("caution", "Peaks on the structure still depend on the mesh", text)
        else:
            yield Finding("good", "Peaks on the structure hold on a finer mesh", text)


def _evaluate_surrogate(results: Results) -> Iterator[Finding]:
    metrics, cases = results.metrics, len(results.dataset.scenarios)
    if results.model is None:
        yield Finding(
            "caution", "No surrogate was trained", "The loads hold for the simulated scenarios only."
        )
    elif not _is_trained_on(results.model, results.dataset):
        yield Finding("bad", "The model was trained on another dataset", "Run the train stage again.")
    yield from evaluate_calibration(results.model)
    if results.model is not None:
        yield evaluate_mesh_error(results.model)
    if metrics is None:
        if results.model is not None:
            yield Finding("caution", "The surrogate was not validated", "Its error and coverage are unknown.")
        return
    loads_differ = results.validation and not np.array_equal(
        results.validation["truth"][..., 0].astype(np.float32),
        results.dataset.loads["peak_kpa"].astype(np.float32),
    )
    if (
        loads_differ
        or metrics["cases"] != cases
        or (results.model and metrics["model"] != results.model.family)
    ):
        text = (
            f"It is of {metrics['model']} on {format_count(metrics['cases'], 'case')}. Run the validate "
            "stage again."
        )
        yield Finding("bad", "The validation is of another dataset or model", text)

    loads = [metrics["quantities"][key]["test"] for key in ("peak_kpa", "impulse_pa_s")]
    level = min((_classify_error(scores["mape"]) for scores in loads), key=SEVERITY_ORDER.index)
    text = "Mean error at unseen source positions: {} in peak and {} in impulse."
    title = f"Surrogate error is {'under' if level == 'good' else 'over'} {CAUTION_ERROR:.0%}"
    text = text.format(*(format_percent(scores["mape"]) for scores in loads))
    if all(scores.get("bias") is not None for scores in loads):
        text += " Signed bias: {} and {}.".format(*(format_percent(scores["bias"], "+") for scores in loads))
    yield Finding(level, title, text)

    level = _classify_coverage(min(scores["picp"] for scores in loads))
    text = "The surrogate's own intervals hold {} of unseen peaks and {} of unseen impulses."
    title = "The 95% intervals hold" if level == "good" else "The 95% intervals are too narrow"
    yield Finding(level, title, text.format(*(format_percent(scores["picp"]) for scores in loads)))
    # Metrics without a bias were measured with each fold's own small-sample factor, which is larger.
    if metrics.get("calibration_note") and "bias" not in metrics["test"]:
        text = "The stored validation used wider intervals than predictions have. Validate the model again."
        yield Finding("caution", "Coverage is overstated", text)
    undercovered = {
        label: group for label, group in iterate_coverage_groups(metrics) if group["picp"] < CAUTION_COVERAGE
    }
    if undercovered and level == "good":
        text = " ".join(
            f"{label}: {format_percent(group['picp'])}, from {format_count(group['cases'], 'case')}."
            for label, group in undercovered.items()
        )
        is_significant = any(group["cases"] >= MIN_GROUP_CASES for group in undercovered.values())
        yield Finding(
            "caution" if is_significant else "note",
            f"Coverage is under {CAUTION_COVERAGE:.0%} in some groups",
            text,
        )


def _evaluate_design_loads(results: Results) -> Iterator[Finding]:
    if (rows := results.design_rows) is None:
        if results.get_setting("scenarios", "zones"):
            text = "The simulated cases only sample the zones. Run the design_loads stage."
            yield Finding("caution", "There are no design loads", text)
        return
    fraction = f"{rows.simulated.sum():,} of {len(rows):,} {rows.kind.iloc[0]} rows"
    text = f"The governing scenarios of {fraction} were simulated."
    if rows.simulated.all():
        yield Finding("good", "The design loads are confirmed", text)
    else:
        text += " The others keep the surrogate's bound. Raise design_loads.max_cases to confirm more."
        yield Finding("caution", "Some design loads are not confirmed", text)


def _is_trained_on(model: CampaignModel, dataset: Dataset) -> bool:
    same_probes = np.array_equal(model.probes.points, dataset.probes.points)
    same_mesh = model.mesh_verdict.resolution == dataset.mesh_verdict.resolution
    return same_probes and same_mesh and model.provenance["cases"] == len(dataset.scenarios)


def _evaluate_stages(results: Results) -> Iterator[Finding]:
    if rounds := results.read_optional_table("rounds.csv"):
        stop_reasons = {"target": "It reached its target", "budget": "It spent its budget"}
        stopped = stop_reasons.get(rounds.get_texts("stopped", allow_empty=True)[-1], "It has not finished")
        error = format_percent(rounds.get_numbers("holdout_mape", allow_empty=True)[-1])
        text = f"{stopped}, with a peak error of {error} on cases that it did not choose."
        yield Finding("note", f"Active learning ran {format_count(len(rounds), 'round')}", text)
    refinement = results.dataset.mesh_check.get("structure") or {}
    skipped = {
        "the convergence check on the structure": results.dataset.structure
        and "median_change" not in refinement,
        "the grid search": not (results.directory / "grid_search.csv").exists(),
        "the model comparison": not (results.directory / "comparison.csv").exists(),
    }
    if any(skipped.values()):
        names = ", ".join(name for name, is_skipped in skipped.items() if is_skipped)
        yield Finding("note", "Stages skipped", f"Not run: {names}.")
    ground = "The ground is flat and rigid" if results.dataset.ground else "There is no ground"
    subject = (
        "The structure is rigid"
        if results.dataset.structure
        else "These are free-field loads, with no structure"
    )
    factor = results.get_setting("scenarios", "mass_factor", 1)
    margin = "" if factor == 1 else f" beyond the mass factor of {factor:g}, which every mass includes"
    text = f"{subject}. {ground}. Fragments and ground shock are not modelled, and no load has a safety "
    text += f"factor{margin}."
    yield Finding("note", "Assumptions", text)
