import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from standoff.errors import StandoffError
from standoff.tables import Table, convert_to_table, read_table, reader
from standoff.tables.quantities import POSITION, read_quantities

CLEAN = "name,mass_kg,x,z\nnorth,1200.5,-40.25,0\nsouth,200,60,12.125\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(params=["csv", "pandas"])
def read_csv(request, tmp_path, monkeypatch):
    """Run each test with both parsers."""
    if request.param == "pandas":
        monkeypatch.setattr(reader, "MIN_PANDAS_BYTES", 0)

    def read_csv(text, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return read_table(path)

    return read_csv


def assert_equals_clean(table):
    assert len(table.names) == 4
    assert table.get_texts("name") == ["north", "south"]
    assert [table.get_numbers(name).tolist() for name in ("mass_kg", "x", "z")] == [
        [1200.5, 200],
        [-40.25, 60],
        [0, 12.125],
    ]


VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and thousands": EUROPEAN.replace("1200,5", "1.200,5"),
    "spaced thousands": EUROPEAN.replace("1200,5", "1\u202f200,5"),
    "quoted thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "quoted decimal commas": 'name,mass_kg,x,z\nnorth,"1200,5","-40,25",0\nsouth,200,60,"12,125"\n',
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": "# " + CLEAN.replace(",", "   "),
    "stated separator": "sep=;\r\n" + EUROPEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "header case": CLEAN.replace("name,mass_kg,x,z", "Name,MASS_KG,X,Z"),
    "unit in brackets": CLEAN.replace("mass_kg", "Mass (kg)"),
    "stray spaces": CLEAN.replace(",", " ,  ").replace("\n", "\u00a0\n "),
    "all quoted": '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": "," + CLEAN.replace("\n", ",,\n,"),
    "title": "Depot scenarios\n" + CLEAN,
    "padded title": "Depot scenarios,,,\nRevision,3,,\n,,,\n" + CLEAN,
    "title as wide as the table": "Depot, north gate, draft, not checked\n\n" + CLEAN,
    "title wider than the table": "Depot, north gate, draft, not checked, June\n" + CLEAN,
    "comment above": "# mass, position, height, name\n" + CLEAN,
    "title with commas over semicolons": "Depot, rev. 3, June\n" + EUROPEAN,
    "many title rows": "".join(f"Note {n}: see drawing\n" for n in range(12)) + CLEAN,
    "exponents and signs": CLEAN.replace("1200.5", "+1.2005E+03").replace("-40", "\u221240"),
    "full-width digits": CLEAN.replace("1200.5", "".join(chr(ord(digit) + 0xFEE0) for digit in "1200.5")),
    "pandas index": ",name,mass_kg,x,z\n0,north,1200.5,-40.25,0\n1,south,200,60,12.125\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_read_table_variant_equals_clean_file(read_csv, variant):
    assert_equals_clean(read_csv(VARIANTS[variant]))


INVALID_FILES = {
    "empty cell": (CLEAN.replace("200,60", ",60"), r"row 3, column 'mass_kg': the cell is empty"),
    "short row": (CLEAN.replace(",12.125", ""), r"row 3, column 'z': the cell is empty"),
    "typo": (CLEAN.replace("200,60", "2OO,60"), r"row 3, column 'mass_kg': '2OO' is not a number"),
    "typo in the first row": (CLEAN.replace("1200.5", "n/a"), r"row 2, column 'mass_kg': 'n/a'"),
    "unit in a cell": (CLEAN.replace("200,60", "200 kg,60"), r"row 3, column 'mass_kg'"),
    "nan": (CLEAN.replace("200,60", "nan,60"), r"row 3, column 'mass_kg'"),
    "overflow": (CLEAN.replace("200,60", "1e999,60"), r"row 3, column 'mass_kg'"),
    "underscore": (CLEAN.replace("200,60", "2_0,60"), r"row 3, column 'mass_kg'"),
    "rows count blanks and titles": ("Title\n\n" + CLEAN.replace("200,60", "?,60"), r"row 5, column"),
    "row of units": (CLEAN.replace("z\n", "z\n-,kg,m,m\n"), r"row 2, column 'mass_kg': 'kg'"),
    "footer": (CLEAN + "Checked in June\n", r"row 4, column 'mass_kg': the cell is empty"),
    "row of totals": (CLEAN + "Total:,1400.5,,\n", r"row 4: holds the totals"),
    "unlabelled totals": ("mass_kg,x,z\n" + "1,2,3\n4,5,6\n" * 2 + "10,14,18\n", r"row 6: holds the totals"),
    "row of averages": (CLEAN + "a,1.5,0,0\nb,2,0,0\nAverage,351,4.9,3\n", r"row 6: holds the averages"),
    "bare decimal comma": (CLEAN.replace("12.125", "12,125"), r"row 3: has 5 cells.*decimal comma"),
    "two extra cells": (CLEAN.replace("12.125", "12,,125"), r"row 3: has 6 cells"),
    "extra cells in the first row": (CLEAN.replace("-40.25,0", "-40,25,0,5"), r"row 2: has 6 cells"),
    "ambiguous comma": ("mass_kg\tx\tz\n1,200\t3\t4\n", r"'1,200' is ambiguous.*1.2000 or 1200"),
    "ambiguous point": ("mass_kg;x;z\n1.200;3;4\n", r"'1.200' is ambiguous"),
    "no header": ("200,1,2\n300,4,5\n", "no header"),
    "only a header": ("mass_kg,x,z\n", "no rows"),
    "empty": ("\n\n", "is empty"),
    "missing column": (CLEAN.replace("mass_kg", "mass_ton"), r"no column 'mass_kg'.*'mass_ton'"),
    "repeated column": (CLEAN.replace("name", "x"), r"'x' appears twice"),
    "unclosed quote": ('mass_kg,x,z,note\n1,2,3,"6 in\n4,5,6,b\n7,8,9,c\n', r"row 2: a quotation mark"),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_read_table_invalid_file_names_cause(read_csv, case):
    text, message = INVALID_FILES[case]
    with pytest.raises(StandoffError, match=rf"table\.csv.*{message}"):
        table = read_csv(text)
        [table.get_numbers(name) for name in ("mass_kg", "x", "z")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1.200;2,5\n", 1200),
        ("a;b\n1.200;2.5\n", 1.2),
        ("a;b\n1,200;2\n", 1.2),
        ("a,b\n1.200,2\n", 1.2),
        ('a,b\n"1,200",2.5\n', 1200),
        ("a\tb\n1.200\t2,5\n", 1200),
        ("a\n1,5\n2,25\n", 1.5),
        ("a\n1.200\n3\n", 1.2),
    ],
)
def test_numbers_ambiguous_cell_uses_other_cells_decimal_mark(read_csv, text, expected):
    assert read_csv(text).get_numbers("a")[0] == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Südtor", "Façade", "Ø12", "é", "N°3 ±5 €", "Ål ½", "ÄÖÜß"])
def test_read_table_decodes_spreadsheet_encodings(read_csv, name, encoding):
    assert read_csv(EUROPEAN.replace("north", name), encoding).get_texts("name") == [name, "south"]


def test_read_table_nul_bytes_raises(read_csv):
    with pytest.raises(StandoffError, match=r"not UTF-8.*CSV UTF-8"):
        read_csv(CLEAN, "utf-16-le")


@pytest.mark.parametrize(
    ("header", "name", "expected"),
    [
        ("Distance (ft)", "distance_m", 3.048),
        ("distance_m", "Distance [mm]", 10_000),
        ("Mass (lb)", "mass_kg", 4.5359237),
        ("mass in t", "Mass (kg)", 10_000),
        ("Speed (mph)", "speed_km_h", 16.09344),
        ("Peak (psi)", "peak_kpa", 68.94757293),
        ("t (ms)", "t_s", 0.01),
        ("Distance (kg)", "distance_m", None),
        ("Distance", "distance_m", None),
        ("Distance (ft)", "distance", None),
        ("Height (ft)", "distance_m", None),
        ("Rate (kg/ms)", "rate_kg_s", None),
        ("cost (USD/lb)", "cost (USD/kg)", None),
        ("z_m_per_lb", "z_m_per_kg", None),
    ],
)
def test_numbers_other_unit_converts_or_raises(header, name, expected):
    table = convert_to_table({header: [10]})
    if expected is None:
        with pytest.raises(StandoffError, match="has no column"):
            table.get_numbers(name)
    else:
        assert table.get_numbers(name) == pytest.approx([expected])


def test_points_converts_each_axis():
    table = convert_to_table({"Gauge X (mm)": [1500], "y [ft]": [10], "Z position in cm": [20]})
    assert read_quantities(table, POSITION)[0][0] == pytest.approx([1.5, 3.048, 0.2])


@pytest.mark.parametrize("title", ["Position (mm)", "All dimensions in feet", "Units:,lb,ft", "Gauges [in]"])
def test_points_unit_only_in_title_raises(read_csv, title):
    with pytest.raises(StandoffError, match="column 'x' states no unit"):
        read_quantities(read_csv(f"{title}\n\nname,x,y,z\na,1,2,3\n"), POSITION)[0]


@pytest.mark.parametrize("title", ["Gauges in June (in metres)", "Units: SI, in m", "Unit 3 in hall B"])
def test_points_si_title_is_ignored(read_csv, title):
    assert read_quantities(read_csv(f"{title}\n\nname,x,y,z\na,1,2,3\n"), POSITION)[0].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ","), ("\t", "."), (" ", ".")])
def test_read_table_large_file_is_exact_without_csv_fallback(tmp_path, monkeypatch, delimiter, mark):
    generator = np.random.default_rng(0)
    values = generator.normal(size=2000) * 10.0 ** generator.integers(-20, 20, 2000)
    rows = [f"s{i} {i:05d} {value}".replace(".", mark) for i, value in enumerate(values.tolist())]
    (tmp_path / "a.csv").write_text("\r\n".join(["Title", "name id x", *rows]).replace(" ", delimiter))
    monkeypatch.setattr(reader, "MIN_PANDAS_BYTES", 0)
    monkeypatch.delattr(reader, "_collect_rows")
    table = read_table(tmp_path / "a.csv")
    assert table.get_numbers("x").tolist() == values.tolist()
    assert (table.get_texts("name")[-1], table.get_texts("id")[-1], table.get_row_number(1999)) == (
        "s1999",
        "01999",
        2002,
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,2x", "row 302, column 'x': '2x'"),
        ("a,", "row 302, column 'x': the cell is empty"),
        ("a,1,5", "row 302: has 3 cells"),
        ('"a,1\nb,2\nc",3', "row 302: a quotation mark"),
    ],
)
def test_read_table_error_after_sample_names_row(read_csv, row, message):
    with pytest.raises(StandoffError, match=message):
        read_csv("name,x\n" + "a,1.5\n" * 300 + row + "\na,1\n").get_numbers("x")


def test_read_table_coincidental_total_is_data(read_csv):
    assert len(read_csv("name,a\nx,1\ny,2\ntotal,9\n")) == 3
    assert len(read_csv("name,a,b\nleast,1,1\nmost,3,3\nmean,2,2\n")) == 3
    assert len(read_csv("a,b\n1,10\n2,20\n3,30\n")) == 3
    assert len(read_csv("a,b\n" + "0,0\n" * 8)) == 8


def test_numbers_non_latin_name_matches(read_csv):
    table = read_csv("药量（kg）,Расстояние,ύψος\n1,2,3\n")  # noqa: RUF001
    assert [table.get_numbers(name)[0] for name in ("药量(kg)", "РАССТОЯНИЕ", "ύψος")] == [1, 2, 3]


def test_numbers_case_distinct_names_match_exactly(read_csv):
    table = read_csv("T,t\n300,0.5\n")
    assert (table.get_numbers("T")[0], table.get_numbers("t")[0]) == (300, 0.5)


def test_is_numeric_tolerates_typo(read_csv):
    table = read_csv("a,b,c\n1,oak,\n2x,pine,n/a\n3,7,4\n")
    assert [table.is_numeric(name) for name in "abc"] == [True, False, True]


def test_texts_keeps_zeros_and_line_breaks(read_csv):
    table = read_csv('id,note,x\n007,"two\nlines",1\n1.10,,2\n')
    assert table.get_texts("id") == ["007", "1.10"]
    assert table.get_texts("note", allow_empty=True) == ["two\nlines", ""]
    assert table.get_row_number(1) == 3


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


ROWS = [["name", "mass_kg", "x", "z"], ["north", 1200.5, -40.25, 0], [], ["south", "200", 60, 12.125]]


def test_read_table_skips_cover_sheet_and_title(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", Cover=[["Depot"], ["Revision", 3]], Data=[["Title"], [], *ROWS])
    assert_equals_clean(table := read_table(path))
    assert table.get_row_number(1) == 6


def test_read_table_merged_cells_repeat_their_value(tmp_path):
    rows = [["Depot"], ["mass_kg", "site", "x", "y"], [500, "gate", 1, 2], [None, None, 3], [700, "b", 4, 5]]
    workbook = openpyxl.load_workbook(save_workbook(tmp_path / "a.xlsx", Data=rows))
    for cell_range in ("A1:D1", "A3:A4", "B3:B4", "C4:D4"):
        workbook.active.merge_cells(cell_range)
    workbook.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx")
    assert table.get_texts("site") == ["gate", "gate", "b"]
    assert (table.get_numbers("mass_kg").tolist(), table.get_numbers("y").tolist()) == (
        [500, 500, 700],
        [2, 3, 5],
    )


def test_read_table_invalid_workbook_raises(tmp_path):
    with pytest.raises(StandoffError, match=r"several sheets.*'A', 'B'"):
        read_table(save_workbook(tmp_path / "a.xlsx", A=ROWS, B=ROWS))
    with pytest.raises(StandoffError, match="row 5, column 'x': the cell is empty"):
        read_table(save_workbook(tmp_path / "b.xlsx", A=[*ROWS, ["east", 1, None, 2]])).get_numbers("x")
    (tmp_path / "c.xlsx").write_text(CLEAN)
    with pytest.raises(StandoffError, match="not a readable xlsx"):
        read_table(tmp_path / "c.xlsx")


def test_read_table_missing_file_or_directory_raises(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(StandoffError, match="cannot be read"):
            read_table(path)


def test_read_table_over_limit_raises(tmp_path, read_csv, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(reader.MAX_BYTES + 1)
    with pytest.raises(StandoffError, match="over the limit of 100 MB"):
        read_table(tmp_path / "huge.csv")
    with pytest.raises(StandoffError, match="more than 1,000,000 rows"):
        read_csv("a,b\n" + "1,2\n" * 1_100_000)
    with pytest.raises(StandoffError, match="more than 1,000 columns"):
        read_csv("a," * 1001 + "\n" + "1," * 1001)
    monkeypatch.setattr(reader, "MAX_BYTES", 100_000)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", "0" * 1_000_000)
    with pytest.raises(StandoffError, match="unpacks to more than"):
        read_table(tmp_path / "packed.xlsx")


def test_as_table_frame_or_mapping_equals_file(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    frame = pd.read_csv(tmp_path / "a.csv")
    for source in (
        frame,
        frame.convert_dtypes(),
        frame.set_index(["name", "x"]),
        frame.set_index("name", drop=False),
        frame.to_dict("list"),
        str(tmp_path / "a.csv"),
    ):
        assert_equals_clean(convert_to_table(source))
    assert Table.from_columns({"a": [1, 2], "b": 5}).get_numbers("b").tolist() == [5, 5]
    for incomplete_column in ([1, None], [1, np.nan], pd.array([1, None])):
        with pytest.raises(StandoffError, match="row 2, column 'a': the cell is empty"):
            convert_to_table({"a": incomplete_column}).get_numbers("a")
    with pytest.raises(StandoffError, match="equal length"):
        convert_to_table({"a": [1, 2], "b": [1, 2, 3]})


@pytest.mark.parametrize("seed", range(45))
def test_read_table_random_dialect_is_exact(read_csv, seed):
    random = np.random.default_rng(seed)
    values = random.normal(0, 500, (random.integers(1, 200), random.integers(2, 7))).round(2)
    delimiter = ",;\t"[seed % 3]
    mark = "." if delimiter == "," else random.choice(list(".,"))
    names = [f"load {column}" for column in range(values.shape[1])]
    lines = [delimiter.join(f"{value:.2f}".replace(".", mark) for value in row) for row in values]
    for position in random.integers(0, len(lines), 3):
        lines.insert(position, delimiter * int(position % 2))
    title = random.choice(["", "Tests of 2024\n", "Site A; tests, series 2\n\n"])
    table = read_csv(title + random.choice(["\n", "\r\n"]).join([delimiter.join(names), *lines]))
    assert np.array_equal(np.column_stack([table.get_numbers(name) for name in names]), values)
