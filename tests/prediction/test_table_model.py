from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import standoff
from standoff.errors import StandoffError
from standoff.surrogates import create
from standoff.tables import Table, read_table
from standoff.training import api
from standoff.training.table_training import ColumnRoles, encode_training_table

STORED_MODELS = Path(__file__).parent / "stored_table_models"
GROUND_FACTORS = {"rock": 1.0, "clay": 2.0, "sand": 0.6}


def compute_vibration(load, distance, ground):
    return 500 * (np.sqrt(load) / distance) ** 1.5 * np.vectorize(GROUND_FACTORS.get)(ground)


def build_trials(rows=90, **changes):
    rng = np.random.default_rng(0)
    load, distance = rng.uniform(10, 100, rows).round(1), np.geomspace(5, 500, rows).round(1)
    ground = rng.choice(list(GROUND_FACTORS), rows, p=[0.5, 0.25, 0.25])
    columns = {
        "Trial": [f"T{row}" for row in range(rows)],
        "Site": [f"site {row % 6}" for row in range(rows)],
        "Load (kN)": load,
        "distance_m": distance,
        "ground": ground,
        "speed": compute_vibration(load, distance, ground) * rng.lognormal(0, 0.05, rows),
    }
    return Table.from_columns(columns | changes)


@pytest.fixture(scope="module")
def model():
    return encode_training_table(build_trials(), ColumnRoles("Speed", group="site")).fit_model(create("rvm"))


def test_fit_recovers_power_law_with_categories(model):
    assert [column.name for column in model.inputs] == ["distance_m", "ground", "Load (kN)"]
    assert [getattr(column, "log", None) for column in model.inputs] == [True, None, False]
    assert model.surrogate.log_target
    assert model.typical["ground"] == "rock"
    query = {
        "Load (kN)": np.array([30, 50, 80]),
        "distance_m": np.array([10, 40, 300]),
        "ground": list(GROUND_FACTORS),
    }
    actual, truth = model.predict(query), compute_vibration(*query.values())
    np.testing.assert_allclose(actual["speed"], truth, rtol=0.15)
    assert (actual["speed_low"] < truth).all() and (truth < actual["speed_high"]).all()


def test_predict_matches_columns_by_name_and_passes_extras(model):
    reference = model.predict({"Load (kN)": 50, "distance_m": [20, 30], "ground": "clay"})
    shuffled = {
        "tag": ["007", "08"],
        "GROUND": "clay",
        "Speed": [1.5, None],
        "Distance (m)": [20, 30],
        "load_kn": 50,
    }
    actual = model.predict(pd.DataFrame(shuffled))
    pd.testing.assert_frame_equal(actual[reference.columns], reference)
    assert actual["tag"].tolist() == ["007", "08"]
    np.testing.assert_array_equal(actual["Speed_given"], [1.5, np.nan])


def test_predict_flags_out_of_range_rows(model):
    query = Table.from_columns(
        {"load_kn": [50, 50, 50, 101, 50], "distance_m": [5, 500, 0, 20, 501], "ground": "rock"}
    )
    actual = model.predict(query)
    assert actual["in_range"].tolist() == [True, True, False, False, False]
    assert np.isfinite(actual["speed_high"]).all()
    assert (
        "distance_m is outside the trained range, 5 to 500, in 2 of 5 rows"
        in model.describe_range_violations(query)[0]
    )


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"load_kn": 50, "ground": "rock"}, "no column 'distance_m'"),
        (
            {"load_kn": 50, "distance_m": 9, "ground": ["rock", "peat"]},
            "row 2, column 'ground'.*'peat'.*'clay'",
        ),
        ({"load_kn": [50, None], "distance_m": 9, "ground": "rock"}, "row 2, column 'load_kn'.*empty"),
    ],
)
def test_predict_invalid_query_names_cell(model, query, message):
    with pytest.raises(StandoffError, match=message):
        model.predict(query)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"extra": ["1.5"] * 89 + ["1.S"]}, {}, "row 90, column 'extra'.*not a number"),
        ({"extra": [1.5] * 89 + [None]}, {}, "row 90, column 'extra'.*empty"),
        ({"extra": ["30 kW", "45 kW"] * 45}, {}, "'extra'.*looks like measurements"),
        ({"extra": [f"{row} kW" for row in range(90)]}, {}, "'extra'.*looks like measurements"),
        ({"extra": [f"note {row % 70}" for row in range(90)]}, {}, "'extra'.*70 values.*--ignore"),
        ({"extra": ["wet", "dry", "Wet"] * 30}, {}, "'extra'.*both 'wet' and 'Wet'"),
        ({}, {"inputs": ["trial"]}, "'Trial'.*90 values"),
        ({}, {"inputs": ["ground,speed"]}, "'speed' is the target"),
        ({}, {"ignore": ["grund"]}, "no column 'grund'"),
        ({}, {"group": "ground"}, "3 different values of 'ground'"),
        ({"speed": 2.0}, {}, "is 2 in every row"),
        ({"speed": np.arange(90.0)[::-1]}, {"log_target": True}, "row 90, column 'speed'.*positive"),
        ({"extra": 1.0}, {"inputs": ["extra"]}, "no input varies"),
        ({f"x{index}": np.arange(90) for index in range(201)}, {}, "more than 200 inputs"),
    ],
)
def test_prepare_invalid_table_names_cause(changes, options, message):
    with pytest.raises(StandoffError, match=message):
        encode_training_table(build_trials(**changes), ColumnRoles("speed", **options))


def test_prepare_rejects_row_limit_before_parsing():
    with pytest.raises(StandoffError, match="200,000 at most"):
        encode_training_table(Table.from_columns({"x": ["?"] * 200_001, "y": "?"}), ColumnRoles("y"))


def test_prepare_encodes_declared_numeric_category():
    data = encode_training_table(
        build_trials(mix=np.arange(90) % 3), ColumnRoles("speed", inputs=["distance_m"], categories=["mix"])
    )
    np.testing.assert_array_equal(data.X[:3, 1:], np.eye(3))


def test_fit_is_invariant_to_column_order_and_constants():
    x, z, y = np.random.default_rng(0).normal(size=(3, 20))
    reference, variant = (
        encode_training_table(Table.from_columns(columns), ColumnRoles("y")).fit_model(
            create("elm", units=20)
        )
        for columns in ({"x": x, "z": z, "y": y}, {"note": "ok", "y": y, "z": z, "g": 9.81, "x": x})
    )
    query = {"x": 0, "z": 0, "note": "ok", "g": [9.81, 1.62]}
    np.testing.assert_array_equal(variant.predict(query)["y_high"], reference.predict(query)["y_high"])
    assert variant.predict(query)["in_range"].tolist() == [True, False]


def test_prepare_groups_duplicate_rows():
    data = encode_training_table(
        Table.from_columns({"x": [1, 2, 3, 4, 1, 2], "y": [5, 6, 7, 8, 5, 9]}), ColumnRoles("y")
    )
    assert data.groups[0] == data.groups[4]
    assert len(set(data.groups)) == 5


def test_cross_validation_does_not_leak_test_group():
    data, perturbed = (
        encode_training_table(build_trials(), ColumnRoles("speed", group="site")) for _ in range(2)
    )
    in_test_group = data.groups == 0
    perturbed.y[in_test_group] = -1e3  # If leaked, this would rule out a log target and distort the scaling.
    expected, actual = (
        np.array(table.cross_validate(create("rvm"), fold_count=6).prediction) for table in (data, perturbed)
    )
    np.testing.assert_array_equal(actual[..., in_test_group], expected[..., in_test_group])
    assert not np.allclose(actual[..., ~in_test_group], expected[..., ~in_test_group])


def test_save_load_preserves_predictions(model, tmp_path):
    model.save(tmp_path / "model.h5")
    pd.testing.assert_frame_equal(
        standoff.load(tmp_path / "model.h5").predict(build_trials()), model.predict(build_trials())
    )


@pytest.mark.parametrize("family", ["rvm", "bp", "elm", "dbn"])
def test_load_version_1_model_preserves_predictions(family):
    """Never regenerate these files: users have models like them."""
    expected = read_table(STORED_MODELS / "predictions.csv")
    rows = np.array(expected.get_texts("family")) == family
    actual = standoff.load(STORED_MODELS / f"{family}.h5").predict(expected)[rows]
    for name in ("speed", "speed_low", "speed_high"):
        np.testing.assert_allclose(actual[name], expected.get_numbers(name)[rows], rtol=1e-6)
    assert actual["in_range"].tolist() == [True, True, False]


def test_fit_function_accepts_dataframe_and_agrees_with_compare(tmp_path):
    x = np.random.default_rng(0).uniform(1, 3, 40)
    frame = pd.DataFrame({"x": x, "unused": x[::-1], "y": x**2 + np.sin(np.arange(40)) / 100})
    model = api.fit(frame, "y", tmp_path / "model.h5", model="rvm", ignore="unused")
    assert model.predict({"x": [2.0]})["y"][0] == pytest.approx(4, rel=0.01)
    assert standoff.load(tmp_path / "model.h5").validation == model.validation
    scores = api.compare(frame, "y", models="rvm", ignore="unused").iloc[0]
    assert (scores["rmse"], scores["bias"]) == (model.validation["rmse"], model.validation["bias"])


@pytest.mark.parametrize("parameters", [{"activation": "tanh"}, {"likelihood": "cauchy"}, {"units": -1}])
def test_fit_function_invalid_parameter_raises(parameters):
    with pytest.raises(StandoffError, match=f"bdl parameter {next(iter(parameters))}="):
        api.fit(build_trials(), "speed", parameters=parameters)
