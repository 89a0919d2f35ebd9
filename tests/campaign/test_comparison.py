from functools import partial

import numpy as np
import pytest

from standoff.cli import main
from standoff.config import SurrogateSettings
from standoff.geometry import Probes
from standoff.physics import empirical
from standoff.physics.loads import QUANTITIES
from standoff.scenarios import Scenario
from standoff.storage import Dataset, write_dataset
from standoff.surrogates.families.baselines import BASELINES
from standoff.tables import read_table
from standoff.training import comparison
from standoff.training.fitting import CAMPAIGN_PARAMETERS

LOAD_FACTOR = 1.25
# tests/surrogates checks each family's accuracy.
SMALL_MODEL_PARAMETERS = {
    "bdl": {"layers": 1, "units": 8},
    "bdl-paper": {"layers": 1, "units": 8},
    "rvm": {"width": 3.0},
    "bp": {"units": 4},
    "dbn": {"particles": 2, "generations": 1, "pretraining_steps": 20, "iterations": 30},
}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Free air, where every load is 1.25 times the empirical value, with 1% noise."""
    rng = np.random.default_rng(0)
    masses, sources = rng.uniform(200, 900, 24), rng.uniform([50, -20, -20], [80, 20, 20], (24, 3))
    points, scale = rng.uniform(-10, 10, (8, 3)), np.cbrt(masses)[:, None]
    z = np.linalg.norm(sources[:, None] - points, axis=2) / scale
    scaled_formulas = (empirical.incident_impulse, empirical.arrival, empirical.duration)
    empirical_loads = [empirical.incident_peak(z), *(formula(z) * scale for formula in scaled_formulas)]
    path = tmp_path_factory.mktemp("campaign") / "dataset.h5"
    write_dataset(
        path,
        Dataset(
            scenarios=[Scenario(f"s{i}", masses[i], tuple(sources[i]), (0, 0, 0)) for i in range(24)],
            probes=Probes(tuple("abcdefgh"), points, np.zeros_like(points)),
            structure=None,
            ground=False,
            centre=(0, 0, 0),
            loads=dict(
                zip(
                    QUANTITIES,
                    LOAD_FACTOR * rng.lognormal(0, 0.01, (4, *z.shape)) * empirical_loads,
                    strict=True,
                )
            ),
        ),
    )
    return path


def test_compare_command_scores_families_and_formula_bias(dataset, tmp_path):
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "compare",
                str(dataset),
                "--models",
                "rvm,elm,formula",
                "--folds",
                "3",
                "-o",
                f"{tmp_path}/c.csv",
            ]
        )
    table = read_table(tmp_path / "c.csv")
    assert table.get_texts("quantity") == list(QUANTITIES) * 3
    errors = table.get_numbers("mape").reshape(3, 4)
    assert errors[:2].max() < 0.012
    np.testing.assert_allclose(errors[2], 1 - 1 / LOAD_FACTOR, atol=0.005)
    np.testing.assert_allclose(table.get_numbers("bias")[8:], 1 / LOAD_FACTOR - 1, atol=0.005)
    assert table.get_numbers("picp").min() > 0.88


def test_compare_stage_scores_every_model(dataset, tmp_path, monkeypatch):
    for family, parameters in SMALL_MODEL_PARAMETERS.items():
        monkeypatch.setitem(CAMPAIGN_PARAMETERS, family, CAMPAIGN_PARAMETERS.get(family, {}) | parameters)
    monkeypatch.setitem(BASELINES, "trees", partial(BASELINES["trees"], tree_count=15))
    comparison.run_compare_stage(dataset, tmp_path / "c.csv", SurrogateSettings(steps=20, folds=2))
    table = read_table(tmp_path / "c.csv")
    assert table.get_texts("model")[::4] == [
        "bdl",
        "bdl-paper",
        "rvm",
        "bp",
        "elm",
        "dbn",
        "svr",
        "trees",
        "formula",
    ]
    assert table.get_numbers("mape")[8:32].max() < 0.03
