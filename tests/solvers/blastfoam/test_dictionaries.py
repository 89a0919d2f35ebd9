"""Syntax validation of rendered dictionaries."""

import random
import re

import pytest

from standoff.errors import StandoffError, StandoffWarning
from standoff.solvers.blastfoam.templates import DEFAULT_DIRECTORY

HEADER = '{% from "_macros" import header %}\n{{ header("extraDict") }}\n'
VALID_ENTRIES = [
    "a .5; b +1; c 1.e-3; d 1E+5;",
    "div(((rho*nuEff)*dev2(T(grad(U))))) Gauss linear; div(phi,(p/rho)) Gauss upwind;",
    '"(U|e).*" { $p; $../a; solver ${name}; }',
    'a #calc "2*$b; // not a comment";',
    "a #eval{ 2*(1 + $b) };",
    "c #codeStream { code #{ if (a == 1) { os << '}'; } #}; };",
    '#include "other"\n#includeFunc probes(funcName=a, fields=(p U))',
    "#includeFunc probes\n(\n    funcName=a,\n    p\n)",
    "#remove (a b)\n#inputMode merge",
    "#if $flag\na 1;\n#else\na 2;\n#endif",
    "mu [1 -1 -1 0 0 0 0] 1e-5; nu [m^2/s] 1;",
    "a uniform $b; b nonuniform List<vector> 2((0 0 0) (1 1 1)); c 3{0}; include yes;",
    "path /data/a-1/b; name 2D; libs (libA.so); flag; empty {}; list ();",
    'text "a \\" ; { b"; /* a /* b */ // c }',
    "boundary (inlet { faces ((0 1 2 3)); } outlet {});",
    "a 1;// comment\nb 2/* comment */;",
    "a { $b } c { d 1; $b }",
    "default Gauss\n    linear;\nblocks\n(\nhex (0 1)\nhex (1 2)\n);",
    "title Prüfung;",
]


def write_template(directory, name, text):
    path = directory / "templates" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return directory / "templates"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("entry", VALID_ENTRIES)
def test_prepare_valid_openfoam_syntax_is_accepted(make_case, tmp_path, entry):
    text = HEADER + "{% raw %}" + entry + "\nlast 1;{% endraw %}"
    solver, case = make_case(templates=write_template(tmp_path, "system/fvSolution", text))
    solver.prepare_case(case, tmp_path / "case")
    assert entry in (tmp_path / "case/system/fvSolution").read_text()


@pytest.mark.parametrize(
    ("body", "line", "cause"),
    [
        ("a\n{\n    b 1\n}\n", 5, "missing `;`"),
        ("a 1;\nb (1 2)", 4, "missing `;`"),
        ("a\n{\n    b 1;\nc 2;\n", 4, "`{` is never closed"),
        ("a\n{\n    b (1 2;\n}\n", 5, "`(` is never closed"),
        ("a 1;\n}\nb 2;\n", 4, "unexpected `}`"),
        ("a (1 2));\n", 3, "unexpected `)`"),
        ('a 1;\nb "text;\n', 4, "a string, comment"),
        ("/* a\nb 1;\n", 3, "a string, comment"),
        (
            "{% for p in points %}\na {{ p | vector }};\n{% endfor %}\n/*\n*/\nb {{ 1 }});\n",
            8,
            "unexpected `)`",
        ),
        ("a 1;\nb {{ 1 / 0 }};\n", 4, "division by zero"),
        ("a 1;\n{% if %}\n", 4, "Expected an expression"),
    ],
)
@pytest.mark.parametrize("name", ["system/fvSolution", "constant/extraDict"])
def test_preflight_invalid_template_names_file_and_line(make_case, tmp_path, name, body, line, cause):
    solver, case = make_case(templates=write_template(tmp_path, name, HEADER + body))
    with pytest.raises(StandoffError, match=re.escape(f"templates/{name}, line {line}: {cause}")):
        solver.run_preflight(1, [case])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(10))
def test_prepare_deleted_bracket_is_reported(make_case, tmp_path, seed):
    generator = random.Random(seed)
    name = generator.choice(["system/controlDict", "system/snappyHexMeshDict", "system/setFieldsDict"])
    text = (DEFAULT_DIRECTORY / name).read_text()
    bracket = generator.choice(list(re.finditer(r"(?m)^ *[(){}](?=;?$)", text)))
    text = text[: bracket.start()] + text[bracket.end() :]
    solver, case = make_case(points=[(-9, 0, 3)], templates=write_template(tmp_path, name, text))
    with pytest.raises((StandoffError, StandoffWarning), match=rf"templates/{name}, line \d+: "):
        solver.prepare_case(case, tmp_path / "case")
    assert not (tmp_path / "case").exists()


def test_prepare_parses_included_fragments_but_not_other_files(make_case, tmp_path):
    write_template(tmp_path, "README", "1) Notes {")
    write_template(tmp_path, "system/points", "(0 0 0)\n(1 1 1)\n")
    templates = write_template(tmp_path, "system/fvSolution", 'a\n(\n#include "points"\n);\n')
    solver, case = make_case(templates=templates)
    solver.prepare_case(case, tmp_path / "case")
    write_template(tmp_path, "system/points", "a { b 1;\n")
    with pytest.raises(StandoffError, match=r"system/points, line 1: `{` is never closed"):
        solver.prepare_case(case, tmp_path / "case")


def test_prepare_surplus_final_brace_warns(make_case, tmp_path):
    solver, case = make_case(templates=write_template(tmp_path, "system/fvSolution", HEADER + "a 1;\n}\n"))
    with pytest.warns(StandoffWarning, match="system/fvSolution, line 4: surplus `}`"):
        solver.prepare_case(case, tmp_path / "case")


def test_prepare_missing_semicolon_between_entries_warns(make_case, tmp_path):
    templates = write_template(tmp_path, "system/fvSolution", HEADER + "a\n{\n    b 1\n    c 2;\n}\n")
    solver, case = make_case(templates=templates)
    with pytest.warns(StandoffWarning, match="system/fvSolution, line 5: no `;`"):
        solver.prepare_case(case, tmp_path / "case")
