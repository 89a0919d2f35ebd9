"""End-to-end tests of the workflow, with Snakemake and the built-in solver."""

import json
import resource
import shutil
import sys

import pytest

import standoff
from standoff.storage import read_dataset
from standoff.tables import read_table


def test_workflow_tiny_campaign_completes_and_reruns_only_changes(campaign_directory):
    results = campaign_directory.results
    assert "Report: results/tiny/report.html" in campaign_directory.run_standoff("run")
    dataset = read_dataset(results / "dataset.h5")
    assert dataset.loads["peak_kpa"].shape == (6, 8)
    assert (dataset.loads["peak_kpa"] > 5).all()
    assert (
        dataset.mesh_check["verdict"] == standoff.load(results / "model.h5").mesh_check["verdict"] == "failed"
    )
    assert {"mape", "r2", "picp", "nmpiw"} <= set(json.loads((results / "metrics.json").read_text())["test"])
    assert len(read_table(results / "mesh_check.csv")) > 15
    assert "Cases: 6 done, 0 running, 0 waiting, 0 failed" in campaign_directory.run_standoff("status")

    before = campaign_directory.read_mtimes()
    assert "Nothing to be done" in campaign_directory.run_standoff("run")
    messages = campaign_directory.run_standoff("run", "-n", "--config", "source={afterburn: false}")
    assert "6 finished cases will be simulated again, because of a change in source.afterburn" in messages
    assert campaign_directory.read_mtimes() == before

    # RLIMIT_FSIZE simulates a full disk.
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    messages = campaign_directory.run_standoff(
        "run", "extract", "--force", expect_success=False, preexec_fn=limit_file_size
    )
    assert "dataset.h5: not written (File too large)" in messages
    assert campaign_directory.read_mtimes()[results / "dataset.h5"] == before[results / "dataset.h5"]

    # Only the deleted case is rerun, although the target's stamp exists.
    campaign_directory.run_standoff("run", "train", "--config", "surrogate={seed: 1}")
    deleted_directory = results / read_table(results / "cases.csv").get_texts("folder")[-1]
    shutil.rmtree(deleted_directory)
    between = campaign_directory.read_mtimes()
    campaign_directory.run_standoff("run", "train", "--config", "surrogate={seed: 1}")
    after = campaign_directory.read_mtimes()
    assert [path.parent for path in after if path.name == "result.h5" and after[path] != before[path]] == [
        deleted_directory
    ]
    assert after[results / "model.h5"] > between[results / "model.h5"] > before[results / "model.h5"]


def test_workflow_failed_mesh_check_prints_cause_last(campaign_directory):
    messages = campaign_directory.run_standoff(
        "run", "simulate", "--config", "mesh_check={enforce: true}", expect_success=False
    )
    assert "worst peak is -" in messages.splitlines()[-2]
    assert "Cases: 0 done, 0 running, 6 waiting" in campaign_directory.run_standoff("status")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("scenarios={cuont: 3}", "Did you mean `count`?"),
        ("scenarios={distance_m: [1, 1.5]}", "inside the structure"),
        ("solver={name: blastfoam, blastfoam: {install: {script: nowhere}}}", "or use the built-in solver"),
        ("scenarios={count: 3}", "at least 4 different source positions"),
        ("solver={memory_gb: 0.01}", "solver.memory_gb"),
    ],
)
def test_workflow_invalid_config_starts_no_job(campaign_directory, setting, cause):
    assert (
        cause
        in campaign_directory.run_standoff("run", "--config", setting, expect_success=False).split("Error: ")[
            -1
        ]
    )
    assert not (campaign_directory.results / "logs").exists()


def test_render_needs_no_openfoam_and_imports_no_heavy_library(campaign_directory):
    settings = ["--config", "solver={name: blastfoam}", "scenarios={count: 2}"]
    messages = campaign_directory.run_command(
        sys.executable, "-X", "importtime", "-m", "snakemake", "render", "-c1", *settings
    )
    assert len(list(campaign_directory.results.glob("cases/*/Allrun"))) == 2
    imported = {line.rpartition("|")[2].strip() for line in messages.splitlines()}
    assert "snakemake" in imported
    assert imported.isdisjoint({"jax", "numba", "matplotlib", "sklearn"})


def test_dry_run_lists_optional_stages_as_jobs(campaign_directory):
    settings = ["surrogate={model: bdl-paper, grid_search: true, compare: true}", "mesh_check={skip: true}"]
    rows = [
        line.split()
        for line in campaign_directory.run_standoff("run", "-n", "-c2", "--config", *settings).splitlines()
    ]
    for count in (["grid_point", "210"], ["compare", "1"], ["simulate_builtin", "2"]):
        assert count in rows


def test_config_override_numeric_name_is_verbatim(campaign_directory):
    assert "standoff/1.10/" in campaign_directory.run_command(
        sys.executable, "-m", "snakemake", "-n", "--config", "name=1.10"
    )


def test_snakemake_lint_passes(campaign_directory):
    assert "good condition" in campaign_directory.run_command(sys.executable, "-m", "snakemake", "--lint")
