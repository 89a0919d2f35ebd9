"""data/restarted and data/diverged are subsampled output of real blastFoam runs."""

import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from standoff.cli import main
from standoff.errors import CaseFailed, StandoffError
from standoff.solvers.blastfoam.extraction import extract_case
from standoff.solvers.blastfoam.probe_files import read_record, read_segment
from standoff.tables import read_table

DATA = Path(__file__).parent / "data"


@pytest.fixture
def case(tmp_path):
    return Path(shutil.copytree(DATA / "restarted", tmp_path / "restarted"))


def get_segment_path(case, start):
    return case / "postProcessing" / "probes" / start / "p"


def run_extract(case, output):
    with pytest.raises(SystemExit) as stop:
        main(["extract", str(case), "-o", str(output)])
    return stop.value.code


def write_segment(path, time, pressure, x=1.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = "\n".join(f"Probe {n} ({x + n} 2 3)" for n in range(len(pressure)))
    np.savetxt(path, np.column_stack([time, *pressure]), header=header + "\nTime")


def evaluate_friedlander(time, peak=50e3, arrival=0.01, duration=0.02):
    age = (time - arrival) / duration
    return np.where(age < 0, 0, peak * (1 - age) * np.exp(-age))


def test_extract_restarted_run_writes_peaks_and_names_unfinished_probe(case, tmp_path, capsys):
    assert run_extract(case, tmp_path / "loads.csv") == 1
    assert "probe 8: unfinished" in capsys.readouterr().err
    table = read_table(tmp_path / "loads.csv")
    raw = table.get_numbers("raw_peak_kpa", allow_empty=True)
    assert raw[[0, 3]] == pytest.approx([153.5, 18.4], abs=0.05)
    assert [table.get_numbers(axis)[3] for axis in "xyz"] == pytest.approx([8.5629173, 0.62861113, 4.4971486])
    for name in ("peak_kpa", "impulse_pa_s", "arrival_ms", "duration_ms", "raw_peak_kpa"):
        assert np.flatnonzero(np.isnan(table.get_numbers(name, allow_empty=True))).tolist() == [8]


def test_extract_diverged_run_writes_no_table(tmp_path, capsys):
    assert run_extract(DATA / "diverged", tmp_path / "loads.csv") == 1
    assert "diverged" in capsys.readouterr().err.split("probes")[1]
    assert not (tmp_path / "loads.csv").exists()


def test_extract_nonstandard_ambient_matches_friedlander_loads(tmp_path):
    time = np.linspace(0, 0.08, 4001)
    write_segment(get_segment_path(tmp_path, "0"), time, [80e3 + evaluate_friedlander(time)])
    assert run_extract(tmp_path, tmp_path / "loads.csv") == 0
    table = read_table(tmp_path / "loads.csv")
    assert table.get_numbers("peak_kpa") == pytest.approx(50, rel=0.01)
    assert table.get_numbers("impulse_pa_s") == pytest.approx(50e3 * 0.02 / np.e, rel=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_read_record_random_restarts_equal_uninterrupted_record(tmp_path, seed):
    random = np.random.default_rng(seed)
    time = np.arange(400) * 2e-5
    pressure = 1e5 + random.random((2, 400))
    starts = [0, *np.sort(random.choice(np.arange(5, 360), 3, replace=False)), 400]
    for start, stop in pairwise(starts):
        # What the killed run wrote past the restart is wrong here, to show that the later piece wins.
        written = np.where(np.arange(400) < stop, pressure, 7.0)[:, start : stop + 20]
        path = get_segment_path(tmp_path, f"{time[start]:g}")
        write_segment(path, time[start : stop + 20], written)
        path.write_bytes(path.read_bytes() + b"9.0 100000.5 1000"[: random.integers(18)])
    record = read_record(path.parents[1])
    np.testing.assert_array_equal(record.time_s, time)
    np.testing.assert_array_equal(record.pressure_pa, pressure)


@pytest.mark.parametrize("subdirectory", [".", "postProcessing", "postProcessing/probes"])
@pytest.mark.parametrize(
    "resave", [lambda b: b.replace(b"\n", b"\r\n"), lambda b: b"\xef\xbb\xbf" + b + b"\n"]
)
def test_extract_subdirectory_crlf_or_bom_gives_same_loads(case, subdirectory, resave):
    clean = extract_case(case).columns
    for start in ("0", "0.06"):
        get_segment_path(case, start).write_bytes(resave(get_segment_path(case, start).read_bytes()))
    columns = extract_case(case / subdirectory).columns
    for name in ("x", "peak_kpa", "impulse_pa_s"):
        np.testing.assert_array_equal(columns[name], clean[name])


def test_extract_gap_between_segments_raises(case):
    lines = get_segment_path(case, "0").read_text().splitlines(keepends=True)
    get_segment_path(case, "0").write_text("".join(lines[:-200]))
    with pytest.raises(CaseFailed, match="samples are missing"):
        extract_case(case)


def test_extract_record_starting_after_arrival_gives_nan(case):
    get_segment_path(case, "0").unlink()
    result = extract_case(case)
    assert "does not begin in still air" in result.faults["0"]
    assert np.isnan(result.columns["peak_kpa"][0])


@pytest.mark.parametrize("reading", [0.0, -1e300])
def test_extract_probe_outside_mesh_is_only_fault(tmp_path, reading):
    time = np.linspace(0, 0.08, 401)
    write_segment(
        get_segment_path(tmp_path, "0"), time, [101325 + evaluate_friedlander(time), np.full(401, reading)]
    )
    assert extract_case(tmp_path).faults == {"1": "lost: it lies outside the mesh"}


def test_extract_probe_moved_on_restart_reports_displacement(tmp_path):
    time = np.linspace(0, 0.08, 401)
    write_segment(get_segment_path(tmp_path, "0"), time, [101325 + evaluate_friedlander(time)])
    write_segment(
        get_segment_path(tmp_path, "0.02"), time[100:], [101325 + evaluate_friedlander(time[100:])], x=1.8
    )
    assert "displaced" in extract_case(tmp_path).faults["0"]


def test_extract_multiple_sets_prefixes_probe_names(case):
    shutil.copytree(case / "postProcessing" / "probes", case / "postProcessing" / "roof")
    assert list(extract_case(case).faults) == ["probes/8", "roof/8"]


def test_extract_malformed_or_missing_file_error_names_path(case, tmp_path):
    path = get_segment_path(case, "0.06")
    path.write_text(path.read_text().replace(" 191957.76 ", " "))
    with pytest.raises(CaseFailed, match=r"0\.06/p, line \d+: expected 10 numbers"):
        read_segment(path)
    with pytest.raises(StandoffError, match="no probe file found"):
        extract_case(tmp_path / "absent")


def test_extract_p_and_overpressure_sets_gives_row_for_each(tmp_path):
    assert run_extract(DATA / "two-probe-sets", tmp_path / "loads.csv") == 0
    table = read_table(tmp_path / "loads.csv")
    assert table.get_numbers("z").tolist() == [4, 2]
    assert table.get_numbers("raw_peak_kpa") == pytest.approx([50, 50], rel=1e-3)


@pytest.mark.parametrize("reference_error_pa", [0, 27, -20e3])
def test_extract_overpressure_in_regions_equals_loads_from_p(tmp_path, reference_error_pa):
    time = np.linspace(0, 0.08, 401)
    wave = evaluate_friedlander(time)
    overpressure = np.where(time > 0, wave + reference_error_pa, 0)
    write_segment(tmp_path / "postProcessing/air/wall/0/p", time, [101325 + wave])
    write_segment(tmp_path / "postProcessing/wall/room/0/overpressure", time[:99], [overpressure[:99]])
    write_segment(tmp_path / "postProcessing/wall/room/0.018/overpressure", time[90:], [overpressure[90:]])
    result = extract_case(tmp_path)
    assert result.columns["probe"].tolist() == ["air/wall/0", "wall/room/0"]
    assert not result.faults
    for name in ("peak_kpa", "impulse_pa_s", "arrival_ms"):
        assert result.columns[name][1] == pytest.approx(result.columns[name][0], rel=1e-6)


@pytest.mark.parametrize("reference_pa", [80e3, 101298, 101325])
def test_extract_overpressure_of_diverged_run_raises(tmp_path, reference_pa):
    time = np.linspace(0, 0.08, 401)
    overpressure = np.where(time < 0.015, evaluate_friedlander(time), -reference_pa)
    write_segment(tmp_path / "postProcessing/probes/0/overpressure", time, [overpressure])
    with pytest.raises(CaseFailed, match="the run diverged"):
        extract_case(tmp_path)


def test_extract_sets_without_pressure_are_named(tmp_path, capsys):
    time = np.linspace(0, 0.08, 401)
    for path in ("wall/0/p", "wall/0/overpressure", "air/roof/0/impulse", "floor/0/p.gz"):
        write_segment(tmp_path / "postProcessing" / path, time, [101325 + evaluate_friedlander(time)])
    assert run_extract(tmp_path, tmp_path / "loads.csv") == 0
    output = capsys.readouterr()
    assert "1 of 1 probes" in output.out
    assert output.err.splitlines() == [
        "Skipped air/roof: no probe file of p or overpressure (found: impulse)",
        "Skipped floor: no probe file of p or overpressure (found: p.gz)",
    ]
