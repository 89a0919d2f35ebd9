"""Decks are checked by the programs that read them: a free plate's momentum is the applied impulse."""

import re
import runpy
import shutil
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

from standoff.export.decks.deck import create_identifiers, format_comments
from standoff.storage import read_dataset, read_histories
from standoff.tables import write_table

# In SI: the length, time and pressure unit of each system.
UNITS = {
    "m-kg-s": (1, 1, 1),
    "mm-t-s": (1e-3, 1, 1e6),
    "mm-kg-ms": (1e-3, 1e-3, 1e9),
    "in-lbf-s": (0.0254, 1, 6894.757),
}
PANEL_AREA_M2, THICKNESS_M, DENSITY_KG_M3 = 3.0, 0.1, 2400
ELEMENTS = {
    "S4": [(0, 1, 2, 3)],
    "S4 reversed": [(3, 2, 1, 0)],
    "S3 mixed": [(0, 1, 2), (3, 2, 0)],
    "C3D8": [(4, 5, 6, 7, 0, 1, 2, 3)],
    "C3D8 rotated": [(0, 1, 5, 4, 3, 2, 6, 7)],
    "C3D6": [(4, 5, 6, 0, 1, 2), (4, 6, 7, 0, 2, 3)],
    "C3D4": [(0, 2, 1, 6), (0, 3, 2, 6), (0, 7, 3, 6), (0, 4, 7, 6), (0, 5, 4, 6), (0, 1, 5, 6)],
}


def write_plate(element="S4", corner=(-1, 0, 1.25), spans=((2, 0, 0), (0, 0, 1.5)), length_m=1.0, mode="w"):
    """Write plate.inp, of 2 x 2 cells with scattered labels. By default it covers the panel `window`."""
    offset = 1000 * (mode == "a")
    depth = -THICKNESS_M * np.cross(*spans) / np.linalg.norm(np.cross(*spans))
    nodes = {
        offset + 100 * k + 10 * j + i + 7: (corner + np.array([i, j]) / 2 @ spans + k * depth) / length_m
        for k, j, i in product(range(1 + element.startswith("C")), range(3), range(3))
    }
    cells = [
        [offset + 7 + base + (0, 1, 11, 10, 100, 101, 111, 110)[index] for index in indices]
        for base, indices in product((0, 1, 10, 11), ELEMENTS[element])
    ]
    lines = [
        "*NODE, NSET=NALL",
        *(f"{label}, {x:.8f}, {y:.8f}, {z:.8f}" for label, (x, y, z) in nodes.items()),
    ]
    lines += [f"*ELEMENT, TYPE={element.split()[0]}, ELSET=PLATE"]
    lines += [", ".join(map(str, [offset + 3 * index + 5, *cell])) for index, cell in enumerate(cells)]
    with open("plate.inp", mode) as file:
        file.write("\n".join(lines) + "\n")
    return nodes, cells


def read_amplitudes(path):
    blocks = re.findall(r"(?m)^\*AMPLITUDE, NAME=(\w+)\n([^*]+)", Path(path).read_text())
    return {name: np.loadtxt(text.splitlines(), delimiter=",").T for name, text in blocks}


def measure_curve(curve):
    return [curve[1].max() / 1e3, cumulative_trapezoid(curve[1], curve[0]).max()]


def get_panel_loads(results, case, names=("peak_kpa", "impulse_pa_s")):
    dataset = read_dataset(results / "dataset.h5")
    return np.array([dataset.loads[name][case, dataset.probes.names.index("window")] for name in names])


def get_positive_phase(results):
    """Return the end time in s and the impulse of the scenario `near` on the panel."""
    impulse, arrival, duration = get_panel_loads(results, 0, ("impulse_pa_s", "arrival_ms", "duration_ms"))
    return (arrival + duration) / 1e3, impulse


@pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX (ccx) is not on PATH")
@pytest.mark.parametrize(("element", "units"), list(zip(ELEMENTS, 2 * list(UNITS), strict=False)))
def test_calculix_free_plate_gains_panel_impulse_away_from_blast(results, run_export, element, units):
    (length, time, pressure), (end_s, impulse) = UNITS[units], get_positive_phase(results)
    write_plate(element, length_m=length)
    run_export(
        results, f"--format calculix --deck-units {units} --mesh plate.inp --scenario near -o load.inp"
    )
    thickness = f"\n{THICKNESS_M / length:.8f}" * element.startswith("S")
    Path("job.inp").write_text(
        f"*INCLUDE, INPUT=plate.inp\n*MATERIAL, NAME=CONCRETE\n*ELASTIC\n{3e10 / pressure:.8e}, 0.2\n"
        f"*DENSITY\n{DENSITY_KG_M3 * length**2 / time**2 / pressure:.8e}\n"
        f"*{'SHELL' if thickness else 'SOLID'} SECTION, ELSET=PLATE, MATERIAL=CONCRETE{thickness}\n"
        f"*STEP, INC=1000\n*DYNAMIC, DIRECT, ALPHA=0\n{1e-4 / time:.8e}, {round(end_s, 4) / time:.8e}\n"
        "*INCLUDE, INPUT=load.inp\n*NODE PRINT, NSET=NALL\nU\n*END STEP\n"
    )
    log = subprocess.run(["ccx", "job"], capture_output=True, text=True, timeout=300).stdout
    assert "Job finished" in log and "*ERROR" not in log, log[-2000:]
    blocks = re.split(r".*displacements.*", Path("job.dat").read_text())[-2:]
    before, after = (length * np.loadtxt(block.splitlines())[:, 1:].mean(axis=0) for block in blocks)
    momentum_per_area = DENSITY_KG_M3 * THICKNESS_M * (after - before) / 1e-4
    assert momentum_per_area == pytest.approx([0, impulse, 0], abs=0.01 * impulse)


@pytest.mark.parametrize(
    ("element", "units"), [("S4", "mm-t-s"), ("S4 reversed", "in-lbf-s"), ("C3D8", "m-kg-s")]
)
def test_opensees_free_nodes_gain_panel_impulse_away_from_blast(results, run_export, element, units):
    ops = pytest.importorskip("openseespy.opensees")
    (length, time, pressure), (end_s, impulse) = UNITS[units], get_positive_phase(results)
    nodes, _ = write_plate(element, length_m=length)
    run_export(results, f"--format opensees --deck-units {units} --mesh plate.inp --scenario near -o load.py")
    dof_count = 6 if element.startswith("S") else 3
    ops.wipe()
    ops.model("basic", "-ndm", 3, "-ndf", dof_count)
    for label, point in nodes.items():
        ops.node(label, *point, "-mass", *[1.0] * dof_count)
    runpy.run_path("load.py")
    ops.analysis("Transient", "-noWarnings")
    assert ops.analyze(500, end_s / time / 500) == 0
    momenta = np.array([ops.nodeVel(label)[:3] for label in nodes]) * pressure * length**2 * time
    assert momenta.sum(axis=0) / PANEL_AREA_M2 == pytest.approx([0, impulse, 0], abs=0.01 * impulse)
    assert momenta[:9, 1] / momenta[0, 1] == pytest.approx([1, 2, 1, 2, 4, 2, 1, 2, 1], rel=1e-4)


@pytest.mark.skipif(not shutil.which("tclsh"), reason="tclsh is not on PATH")
def test_opensees_tcl_commands_match_python_deck(results, run_export):
    write_plate()
    for name in "load.tcl", "load.py":
        run_export(
            results, f"--format opensees --deck-units m-kg-s --mesh plate.inp --scenario near -o {name}"
        )
    script = """proc timeSeries {kind tag a times b values} {puts "$tag [concat {*}$times {*}$values]"}
        proc pattern {kind tag series body} {puts "$tag $series"; eval $body}
        proc load args {puts $args}
        source load.tcl"""
    printed = subprocess.run(["tclsh"], input=script, capture_output=True, text=True, timeout=60)
    expected = re.findall(r"-?\d[\d.e+-]*", re.sub("#.*", "", Path("load.py").read_text()))
    assert (printed.stdout.split(), printed.stderr) == (expected, "")


def test_ls_dyna_deck_read_by_pydyna_has_panel_load_and_normals_to_blast(results, run_export):
    deck = pytest.importorskip("ansys.dyna.core").Deck()
    for element in "S3 mixed", "C3D8 rotated":
        nodes, _ = write_plate(element, length_m=1e-3)
        run_export(
            results, "--format ls-dyna --deck-units mm-kg-ms --mesh plate.inp --scenario near -o load.k"
        )
        deck.clear()
        deck.loads(text := Path("load.k").read_text())
        assert max(map(len, text.splitlines())) <= 80 and "mm-kg-ms" in text and not deck.string_keywords
        curve, *segments = deck.keywords
        points = curve.curves.to_numpy().T * [[1e-3], [1e9]]
        assert measure_curve(points) == pytest.approx(get_panel_loads(results, 0), rel=1e-4)
        assert {(segment.lcid, segment.sf, segment.at) for segment in segments} == {(curve.lcid, 1, 0)}
        a, b, c, d = np.array([[nodes[getattr(item, f"n{n}")] for item in segments] for n in "1234"]) / 1e3
        assert np.cross(c - a, d - b).sum(axis=0) / 2 == pytest.approx([0, -PANEL_AREA_M2, 0])


@pytest.fixture
def designed(results, tmp_path):
    """A copy of `results`: `near` governs the peak with a margin of 1.2, and `heavy` the impulse with 1.1."""
    directory = shutil.copytree(results, tmp_path / "designed")
    peak, impulse = get_panel_loads(results, 0)[0], get_panel_loads(results, 1)[1]
    row = {"name": "window", "kind": "panel", "zone": "=kerb", "x": 0, "y": 0, "z": 2, "simulated": True}
    row |= {"peak_scenario": "near", "impulse_scenario": "heavy", "utilisation": 1.5}
    for name, value, margin in ("peak_kpa", peak, 1.2), ("impulse_pa_s", impulse, 1.1):
        row |= {name: value, f"simulated_{name}": value, f"{name}_high": margin * value}
    write_table(directory / "design_loads.csv", row)
    return directory


@pytest.mark.parametrize(
    ("options", "margins"), [("", [1.2, 1.1]), ("--no-upper", 1), ("--curves triangle", [1.2, 1.1])]
)
def test_default_decks_are_governing_scenarios_scaled_to_design_loads(designed, run_export, options, margins):
    run_export(designed, f"--format abaqus --deck-units m-kg-s --panel window -o decks {options}")
    assert sorted(path.name for path in Path("decks").iterdir()) == ["heavy.inp", "near.inp"]
    for case, name in enumerate(["near", "heavy"]):
        curve = read_amplitudes(f"decks/{name}.inp")["window"]
        assert measure_curve(curve) == pytest.approx(margins * get_panel_loads(designed, case), rel=1e-4)
        assert (curve[1].min() < 0) == ("triangle" not in options)


def test_simulated_curves_in_deck_are_raw(designed, run_export):
    output = run_export(
        designed, "--format abaqus --deck-units m-kg-s --curves simulated --scenario near -o raw.inp"
    )
    histories, dataset = (
        read_histories(designed / "dataset.h5", "near"),
        read_dataset(designed / "dataset.h5"),
    )
    expected = histories.overpressure_pa[dataset.probes.names.index("window")]
    np.testing.assert_allclose(read_amplitudes("raw.inp")["window"][1, :-2], expected, rtol=1e-6, atol=1e-20)
    assert "below the reported loads" in output


def test_outdated_design_loads_are_rejected(designed, run_export):
    path = designed / "design_loads.csv"
    path.write_text(path.read_text().replace("near", "mild"))
    assert "does not match dataset.h5" in run_export(
        designed, "--format abaqus --deck-units m-kg-s -o decks", 1
    )


@pytest.mark.parametrize("units", ["si", "us"])
def test_schedule_workbook_keeps_values_and_text(designed, run_export, units):
    import openpyxl

    run_export(designed, f"-o schedule.xlsx --units {units}")
    workbook = openpyxl.load_workbook("schedule.xlsx")
    header, row = workbook["Design loads"].rows
    cells = {name.value: cell for name, cell in zip(header, row, strict=True)}
    name, scale = ("peak_psi_high", 6.894757) if units == "us" else ("peak_kpa_high", 1)
    assert scale * cells[name].value == pytest.approx(1.2 * get_panel_loads(designed, 0)[0], rel=1e-5)
    assert (cells["zone"].value, cells["zone"].data_type, cells["simulated"].value) == ("=kerb", "s", True)
    assert "mass factor" in workbook["Notes"]["A1"].value


@pytest.mark.parametrize("has_cases", [True, False])
@pytest.mark.parametrize(
    ("corner", "spans", "normal", "is_net"),
    [
        ((-5, 1, 1), ((0, 0, 3), (0, 4, 0)), (-1, 0, 0), False),
        ((2.5, 0.2, 0.5), ((0, 0, 2.5), (2, 0, 0)), (0, -1, 0), False),
        ((-3, -1.8, 3.75), ((6, 0, 0), (0, 1.5, 0)), (0, 0, -1), True),
    ],
    ids=["side wall", "recessed mid-surface", "canopy"],
)
def test_faces_outside_panels_get_local_impulse(
    results, run_export, compute_impulse, tmp_path, corner, spans, normal, is_net, has_cases
):
    source = shutil.copytree(
        results, tmp_path / "copy", ignore=None if has_cases else shutil.ignore_patterns("cases")
    )
    nodes, cells = write_plate(corner=corner, spans=spans)
    output = run_export(
        source, "--format abaqus --deck-units m-kg-s --mesh plate.inp --scenario heavy -o load.inp"
    )
    assert ("Friedlander" in output) != has_cases
    amplitudes, element_normal = (
        read_amplitudes("load.inp"),
        np.cross(*spans) / np.linalg.norm(np.cross(*spans)),
    )
    blocks = re.findall(r"\*DLOAD, AMPLITUDE=(\w+)\n([^*]+)", Path("load.inp").read_text())
    loads = [(name, *line.split(", ")) for name, text in blocks for line in text.splitlines()]
    assert sorted(int(label) for _, label, _, _ in loads) == [5, 8, 11, 14]
    for name, label, _, magnitude in loads:
        centre = np.mean([nodes[node] for node in cells[int(label) // 3 - 1]], axis=0)
        inward = amplitudes[name] * [[1], [-float(magnitude) * element_normal @ normal]]
        expected = compute_impulse(centre, np.array(normal)) - is_net * compute_impulse(
            centre, -np.array(normal)
        )
        assert measure_curve(inward)[1] == pytest.approx(expected, rel=0.3 if is_net else 0.1)


@pytest.mark.parametrize(
    ("plate", "cause"),
    [
        ({"corner": (-1, -0.4, 1)}, "4 of 4 faces reach over 0.25 m outside"),
        ({"corner": (3.6, 0, 1)}, "2 of 4 faces reach over 0.25 m outside"),
        ({"length_m": 1e-3}, "in the length unit of --deck-units"),
        ({"corner": (-1, 0.4, 1)}, "not along the exposed surface"),
        ({"corner": (-1, 0.4, 1), "element": "C3D8"}, "not along the exposed surface"),
    ],
)
def test_faces_off_structure_are_rejected(results, run_export, plate, cause):
    write_plate(**plate)
    assert cause in run_export(
        results, "--format ls-dyna --deck-units m-kg-s --mesh plate.inp --skip-interior -o decks", 1
    )
    assert not Path("decks").exists()


def test_interior_floor_needs_skip_interior(results, run_export):
    write_plate()
    write_plate(corner=(-1, 0, 3), spans=((2, 0, 0), (0, 4, 0)), mode="a")
    arguments = "--format ls-dyna --deck-units m-kg-s --mesh plate.inp -o decks"
    assert "4 of 8 faces are not along" in run_export(results, arguments, 1)
    assert "4 faces of plate.inp, 3.00 m²" in run_export(results, f"{arguments} --skip-interior")


def test_solid_that_recedes_from_surface_warns_about_unloaded_faces(results, run_export):
    write_plate("C3D8", spans=((2, 0.6, 0), (0, 0, 1.5)))
    output = run_export(results, "--format ls-dyna --deck-units m-kg-s --mesh plate.inp -o decks")
    assert "2 faces of solids" in output and "get no load" in output


def test_export_keeps_foreign_files_and_names_earlier_decks(results, run_export):
    arguments = "--format ls-dyna --deck-units m-kg-s -o decks --scenario"
    run_export(results, f"{arguments} near")
    assert "earlier export: near.k" in run_export(results, f"{arguments} mild")
    Path("decks/heavy.k").write_text("*KEYWORD\n")
    assert "is not a deck from Standoff" in run_export(results, f"{arguments} heavy", 1)
    assert Path("decks/heavy.k").read_text() == "*KEYWORD\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--format ls-dyna -o decks", "needs --deck-units"),
        ("--deck-units m-kg-s -o out.csv", "need --format"),
        ("--format ls-dyna --deck-units m-kg-s -o out.inp", "a file in .k"),
        ("--format ls-dyna --deck-units m-kg-s --units us -o decks", "contradicts"),
        ("--curves simulated --upper -o out.csv", "other than simulated"),
    ],
)
def test_invalid_deck_options_report_cause(results, run_export, arguments, cause):
    assert cause in run_export(results, arguments, 1)


def test_user_text_stays_inside_identifiers_and_comments():
    names = ["a b", "A-B", "a_b_2", "../x", "1", "测点", "n\n*END\\", "x" * 99, "x" * 98]
    identifiers = create_identifiers(names, "load")
    assert len({identifier.lower() for identifier in identifiers}) == len(names)
    assert all(re.fullmatch(r"[A-Za-z]\w{0,79}", identifier, re.ASCII) for identifier in identifiers)
    assert all(re.fullmatch(r"\$ [ -~]{1,78}(?<!\\)", line) for line in format_comments("$", names))
