"""docs/api.md: its examples run, and its signatures are the code's."""

import ast
import inspect
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import standoff
from standoff.features import tabulation
from standoff.prediction.arguments import select_probes
from standoff.storage import read_dataset, write_dataset
from standoff.training.fitting import CAMPAIGN_PARAMETERS

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/api.md").read_text(encoding="utf-8")
CASE_COUNT, PROBE_COUNT, TABLE_ROW_COUNT = 16, 24, 60


def reduce_dataset(path):
    """Keep CASE_COUNT cases, PROBE_COUNT probes and no surface points, so that training takes seconds."""
    dataset = read_dataset(path, surface=False).select_cases(range(CASE_COUNT))
    probes = select_probes(dataset.probes, dataset.probes.names[:PROBE_COUNT])
    loads = {name: values[:, :PROBE_COUNT] for name, values in dataset.loads.items()}
    write_dataset(path, replace(dataset, probes=probes, loads=loads))


@pytest.mark.filterwarnings("ignore::standoff.errors.StandoffWarning")
def test_examples_run_in_order(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    reduce_dataset(tmp_path / "examples/workstation.h5")
    table_path = tmp_path / "examples/gauge_readings.csv"
    pd.read_csv(table_path).sample(TABLE_ROW_COUNT, random_state=0).to_csv(table_path, index=False)
    monkeypatch.setitem(CAMPAIGN_PARAMETERS, "elm", {"units": 100, "gain": 0.5})
    monkeypatch.setattr(tabulation, "PATCH_COUNT", 400)
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(block, namespace)
    assert (namespace["simulated"].peak_kpa > 0).sum() == 8
    assert len(namespace["loads"]) == 2 * PROBE_COUNT
    assert namespace["curve"].peak_kpa.is_monotonic_decreasing
    assert list(namespace["design"].probe) == ["door"]
    assert "mass_kg 5000 is outside the trained range" in capsys.readouterr().out


@pytest.mark.parametrize(
    "name",
    [
        "load_config",
        "simulate",
        "train",
        "fit",
        "load",
        "predict",
        "sweep",
        "envelope",
        "setback",
        "diff",
        "airblast",
    ],
)
def test_documented_signature_matches_code(name):
    function = getattr(standoff, name, None) or getattr(standoff.CampaignModel, name)
    text = re.search(rf"### {name}\n\n`{name}\((.*?)\)`", PAGE, re.DOTALL)[1]
    items = [item.strip().partition("=") for item in text.split(",") if item.strip() != "*"]
    expected = {key: ast.literal_eval(value) if value else inspect.Parameter.empty for key, _, value in items}
    actual = {key: parameter.default for key, parameter in inspect.signature(function).parameters.items()}
    assert {key: actual.get(key, "missing") for key in expected} == expected
