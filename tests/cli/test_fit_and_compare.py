import re

import numpy as np
import openpyxl
import pytest

from standoff.cli import main
from standoff.tables import read_table

HEADER = ["Flux", "厚度", "grain", "time_s"]
FIT_OPTIONS = ["--target", "time_s", "--model", "elm", "--set", "units=100"]


def run_command(*arguments, exit_code=0):
    with pytest.raises(SystemExit) as exit_info:
        main([str(argument) for argument in arguments])
    assert exit_info.value.code == exit_code


def generate_measurements():
    rng = np.random.default_rng(0)
    for row in range(60):
        flux, thickness = round(rng.uniform(20, 80), 2), round(rng.uniform(5, 30), 1)
        time = 1e4 * thickness**0.5 / flux**2 * (1 + row % 2) * rng.lognormal(0, 0.05)
        yield [flux, thickness, ("along", "across")[row % 2], round(time, 2)]


def format_table(delimiter, header=HEADER):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in [header, *generate_measurements()])


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tests.csv").write_text(format_table(","), encoding="utf-8")
    return tmp_path / "tests.csv"


def test_fit_output_supports_predict_and_sweep(table, capsys):
    run_command("fit", table, *FIT_OPTIONS, "-o", "model.h5")
    stdout = capsys.readouterr().out
    assert "learns the target's logarithm" in stdout
    assert float(re.search(r"MAPE +([\d.]+)%", stdout)[1]) < 10
    assert float(re.search(r"Coverage +([\d.]+)%", stdout)[1]) >= 90

    table.with_name("query.csv").write_text("GRAIN,厚度,flux\nacross,16,50\nalong,16,200\n", encoding="utf-8")
    run_command("predict", "model.h5", "query.csv", "-o", "out.csv")
    assert "range" in "".join(capsys.readouterr())
    predictions = read_table("out.csv")
    assert predictions.get_numbers("time_s")[0] == pytest.approx(32, rel=0.1)
    assert predictions.get_texts("in_range") == ["true", "false"]

    run_command("sweep", "model.h5", "flux", "-o", "sweep.csv")
    swept = read_table("sweep.csv")
    np.testing.assert_allclose(
        swept.get_numbers("time_s") * swept.get_numbers("flux") ** 2 / swept.get_numbers("厚度") ** 0.5,
        1e4,
        rtol=0.2,
    )


def test_fit_is_invariant_to_file_format(table):
    header = [" FLUX ", "厚度", "Grain", "Time (s)"]
    european = "\ufeffIgnition tests, 2024\n\n" + format_table(";", header).replace(".", ",") + ";;;\n"
    table.with_name("european.csv").write_bytes(european.replace("\n", "\r\n").encode())
    table.with_name("tabs.tsv").write_text(format_table("\t"), encoding="utf-8")
    book = openpyxl.Workbook()
    for row in [["Ignition tests"], [], HEADER, *generate_measurements()]:
        book.active.append(row)
    book.save("book.xlsx")

    bounds = []
    for name in ("tests.csv", "european.csv", "tabs.tsv", "book.xlsx"):
        run_command("fit", name, *FIT_OPTIONS, "--folds", 2, "-o", "model.h5")
        run_command("predict", "model.h5", table, "-o", "out.csv")
        bounds.append(read_table("out.csv").get_numbers("time_s_high"))
    np.testing.assert_array_equal(bounds[1:], [bounds[0]] * 3)


def test_compare_writes_table_and_figure_matching_fit(table, capsys):
    run_command(
        "compare", table, "--target", "time_s", "--models", "rvm,svr", "--folds", 3, "-o", "scores.csv"
    )
    scores = read_table("scores.csv")
    assert (scores.get_texts("model"), scores.get_texts("role")) == (["rvm", "svr"], ["family", "yardstick"])
    assert (scores.get_numbers("mape") < 0.2).all() and (scores.get_numbers("train_s") > 0).all()
    assert table.with_name("scores.png").read_bytes().startswith(b"\x89PNG")
    capsys.readouterr()
    run_command("fit", table, "--target", "time_s", "--model", "rvm", "--folds", 3, "-o", "model.h5")
    assert f"RMSE      {scores.get_numbers('rmse')[0]:.4g}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit tests.csv --target time_s -o tests.csv", "is the input"),
        ("fit tests.csv --target tim -o m.h5", "no column 'tim'"),
        ("fit tests.csv --target grain -o m.h5", "'along' is not a number"),
        ("fit tests.csv --target time_s --model forest -o m.h5", "Choose from: bdl"),
        ("fit tests.csv --target time_s --model elm --set unit=5 -o m.h5", "It has: units"),
        ("fit tests.csv --target time_s --model elm --set units=0 -o m.h5", "greater than 0"),
        ("fit tests.csv --target time_s --model elm --set form=both -o m.h5", "'primal' or 'dual'"),
        ("compare tests.csv", "--target"),
        ("compare tests.csv --target time_s -o tests.csv", "is the input"),
        ("compare tests.csv --target time_s --models formula", "no model named 'formula'"),
    ],
)
def test_invalid_arguments_report_error_and_preserve_files(table, capsys, arguments, message):
    run_command(*arguments.split(), exit_code=1)
    assert message in capsys.readouterr().err
    assert list(table.parent.iterdir()) == [table]
    assert table.read_text(encoding="utf-8") == format_table(",")
