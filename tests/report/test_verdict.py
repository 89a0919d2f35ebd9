import copy
from dataclasses import replace
from types import SimpleNamespace

import pytest

from standoff.report.results import read_results
from standoff.report.verdict import evaluate_mesh_check, evaluate_results
from standoff.storage.mesh_verdict import MeshVerdict


@pytest.fixture
def results(campaign):
    """With scores well inside every limit, whatever the fit gave."""
    results = read_results(campaign)
    for scores in (
        results.metrics["test"],
        *(parts["test"] for parts in results.metrics["quantities"].values()),
    ):
        scores.update(mape=0.03, picp=0.95)
    for groups in results.metrics["groups"].values():
        for group in groups:
            group["picp"] = 0.95
    model = copy.copy(results.model)
    model.surrogate = SimpleNamespace(name=model.family, calibration_=SimpleNamespace(note=""))
    return replace(results, model=model)


def test_verdict_with_passing_scores_is_good(results):
    assert evaluate_results(results).headline.level == "good"


@pytest.mark.parametrize("quantity", ["peak_kpa", "impulse_pa_s"])
@pytest.mark.parametrize(
    ("score", "value", "level"),
    [
        ("mape", 0.09, "good"),
        ("mape", 0.11, "caution"),
        ("mape", 0.3, "bad"),
        ("picp", 0.89, "caution"),
        ("picp", 0.7, "bad"),
    ],
)
def test_verdict_level_follows_score_thresholds(results, quantity, score, value, level):
    results.metrics["quantities"][quantity]["test"][score] = value
    assert evaluate_results(results).headline.level == level


def test_verdict_with_undercovered_group_names_group(results):
    results.metrics["groups"]["exposure"][1]["picp"] = 0.8
    first = evaluate_results(results).findings[0]
    assert (first.level, first.text.partition(",")[0]) == ("caution", "Shadowed: 80.0%")


def test_verdict_with_mismatched_dataset_reports_mismatch(results):
    fewer = replace(results, dataset=results.dataset.select_cases(range(20)))
    assert "trained on another dataset" in evaluate_results(fewer).headline.text
    rerun = replace(
        results.dataset, loads={name: 2 * values for name, values in results.dataset.loads.items()}
    )
    assert (
        "validation is of another dataset" in evaluate_results(replace(results, dataset=rerun)).headline.text
    )


def test_verdict_without_metrics_reports_missing_validation(results):
    assert (
        evaluate_results(replace(results, metrics=None)).headline.text == "The surrogate was not validated."
    )


def test_mesh_finding_passed_with_low_bias_is_caution():
    check = MeshVerdict("passed", 0.1, 0.1, "brode", peak_bias=-0.22, impulse_bias=0.01)
    finding = evaluate_mesh_check(check)
    assert finding.level == "caution"
    assert "22.0% in peak" in finding.text


def test_verdict_with_failed_finer_mesh_is_caution(results):
    meshes = results.dataset.mesh_check["resolutions"]
    meshes.append(meshes[0] | {"resolution": 0.03, "passed": False})
    assert evaluate_results(results).headline.text == "A finer mesh failed the check."


def test_verdict_reports_surface_maximum_and_negative_bias(results):
    results.dataset.surface_loads["peak_kpa"][3, 5] = 4321
    check = results.dataset.mesh_check
    check["bias"]["peak"] = 0.08
    texts = " ".join(finding.text for finding in evaluate_results(results).findings)
    assert "The surface reached 4,321 kPa" in texts
    assert "The lowest peak is at \N{MINUS SIGN}4.0%" in texts


@pytest.mark.parametrize(("has_bias", "level"), [(True, "good"), (False, "caution")])
def test_verdict_with_coverage_of_wider_intervals_is_caution(results, has_bias, level):
    results.metrics["calibration_note"] = "Few positions."
    if not has_bias:
        del results.metrics["test"]["bias"]
    assert evaluate_results(results).headline.level == level
