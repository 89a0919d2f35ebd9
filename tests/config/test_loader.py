import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from standoff.config import Config, list_config_keys, load_config, parse_overrides
from standoff.errors import StandoffError

CONFIG_DIRECTORY = Path(__file__).parents[2] / "config"
CLEAN = """\
name: depot
structure:
  parts:
    - box: {min: [-10, -6, 0], max: [10, 6, 8]}
    - cylinder:
        from: [4, 0, 0]
        to: [4, 0, 16]
        radius: 3
scenarios:
  count: 100
  mass_kg: [200, 1000]
source: {afterburn: false}
"""


@pytest.fixture
def load_text(tmp_path):
    def load_text(text, overrides=None, encoding="utf-8"):
        (tmp_path / "a.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "a.yaml", overrides)

    return load_text


VARIANTS = {
    "exponents": CLEAN.replace("1000", "1e3").replace("100", "1E2"),
    "leading zero": CLEAN.replace("count: 100", "count: 0100"),
    "quoted numbers": CLEAN.replace("200", "'200'"),
    "tab indents": CLEAN.replace("  ", "\t"),
    "tabs after colons": CLEAN.replace(": ", ":\t").replace("depot", "depot\t# a comment"),
    "no-break spaces": CLEAN.replace("  ", "\u00a0\u00a0"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no for false": CLEAN.replace("false", "no"),
    "empty section": "---\n" + CLEAN + "solver:\n",
    "merge key": CLEAN.replace("radius: 3", "<<: {radius: 3}"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_load_config_variant_equals_clean_file(load_text, variant):
    config = load_text(VARIANTS[variant])
    assert config == load_text(CLEAN)
    assert (config.scenarios.count, config.scenarios.mass_kg) == (100, (200, 1000))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scenarios:\n  cuont: 3", "line 2: scenarios.cuont: unknown key. Did you mean `count`"),
        ("count: 3", "line 1: count: unknown key. Did you mean `probes.count` or `scenarios.count`"),
        ("probes: {count:3}", "space after the colon"),
        ("name: a\nground: true\nname: b", r"line 3: `name` is given twice \(first on line 1\)"),
        ("solver: {name: builtin, name: blastfoam}", "`name` is given twice"),
        ("scenarios:\n  count: 3\n\tseed: 1", "line 3: indented with a tab"),
        (
            "scenarios: {mass_kg: [2000, 200]}",
            r"scenarios.mass_kg: the range is reversed: write \[200, 2000\]",
        ),
        ("scenarios: {mass_kg: [-5, 200]}", r"mass_kg is \[-5, 200\], but must lie between"),
        ("scenarios: {mass_kg: [200, 2,000]}", "not 3 values"),
        ("scenarios: {mass_kg: 200-2000}", "valid number.*'200-2000'"),
        ("scenarios: {mass_kg: [1, .inf]}", "scenarios.mass_kg"),
        ("scenarios: {count: 2.5}", "scenarios.count: should be a valid integer"),
        ("scenarios: {count: true}", "count should be a number"),
        ("scenarios: {design: paper, count: 9001}", "has 9000 scenarios"),
        ("scenarios: {elevation_deg: [-10, 10]}", "under the ground"),
        ("solver: blastfoam", "solver: should have keys under it"),
        ("solver: {name: fluent}", "'builtin' or 'blastfoam'; found 'fluent'"),
        ("mesh_check: {formula: custom}", "require each other"),
        ("mesh_check: {skip: true}", "requires solver.resolution"),
        ("name: ../elsewhere", "not a valid directory name"),
        ("structure: depot.stl", "{file: depot.stl}"),
        ("structure: {units: mm}", "give `parts` or `file`"),
        (CLEAN.replace("10, 6, 8", "10, -7, 8"), "line 4: .*y runs from -6 to -7"),
        (CLEAN.replace("radius: 3", "radius: -3"), "line 8: .*radius: should be greater than 0"),
        (CLEAN.replace("[4, 0, 16]", "[4, 0, 16,5]"), "line 7: .*three numbers, not 4"),
        ("scenarios: {count: 3", "line 1, column 21: not valid YAML"),
        ("- a\n- b", "expected `key: value`"),
        ("a: &a [*a]", "refer to themselves"),
        ("#" * 1_000_001, "over the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_load_config_invalid_input_raises_one_line_error(load_text, text, message):
    with pytest.raises(StandoffError, match=rf"^\S*a\.yaml[^\n]*{message}[^\n]*$"):
        load_text(text)


@pytest.mark.parametrize(
    "text", ["2024", "1.10", "007", "1e3", "1_0", "0x1F", "no", "True", "inf", "2024-06-01", "仓库"]
)
def test_text_settings_keep_spelling_in_file_and_overrides(load_text, text):
    solver = f"{{blastfoam: {{version: {text}, install: {{modules: [{text}]}}}}}}"
    probes = f"{{file: {text}}}"
    config = load_text(f"name: {text}\nsolver: {solver}\nprobes: {probes}")
    blastfoam = config.solver.blastfoam
    assert {config.name, blastfoam.version, *blastfoam.install.modules, config.probes.file.name} == {text}
    assert load_text("", parse_overrides([f"name={text}", f"solver={solver}", f"probes={probes}"])) == config


def test_parse_overrides_merges_repeated_keys():
    arguments = ["scenarios={count: 032}", "scenarios={mass_kg: [1e2, 300]}", "ground=False", "structure="]
    config = load_config(CONFIG_DIRECTORY / "quick.yaml", parse_overrides([*arguments, "name='1.10'"]))
    assert (config.scenarios.count, config.scenarios.mass_kg) == (32, (100, 300))
    assert (config.ground, config.structure, config.name) == (False, None, "1.10")
    with pytest.raises(StandoffError, match=r"--config scenarios.*not valid YAML"):
        parse_overrides(["scenarios={count: 3"])


def test_load_config_float_name_raises():
    with pytest.raises(StandoffError, match=r"name: should be a string, not the float 1\.1"):
        load_config(overrides={"name": 1.10})


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_load_config_decodes_windows_encodings(load_text, encoding):
    assert load_text("name: Südtor", encoding=encoding).name == "Südtor"


def test_config_repr_is_short_summary(load_text):
    text = repr(load_text(CLEAN))
    assert len(text) < 300
    assert "'depot'" in text and "2 parts" in text and "100; mass_kg 200 to 1000" in text


def test_load_config_empty_file_has_safe_defaults(load_text):
    config = load_text("")
    assert config == load_config(None) and config.structure is None
    assert config.source.afterburn and config.extraction.recover_peaks and config.mesh_check.enforce


def test_load_config_relative_paths_resolve_from_file(load_text, tmp_path):
    config = load_text("structure: {file: cad/a.stl}\nprobes: {file: ../g.csv}")
    assert (config.structure.file, config.probes.file) == (tmp_path / "cad/a.stl", tmp_path.parent / "g.csv")


def test_load_config_overrides_keep_sibling_keys(load_text):
    config = load_text(CLEAN, {"scenarios": {"count": "7"}, "solver.name": "blastfoam"})
    assert (config.scenarios.count, config.scenarios.mass_kg) == (7, (200, 1000))
    assert config.solver.name == "blastfoam"
    assert len(load_text("structure: default", {"structure.rotate_deg": 30}).structure.parts) == 4
    with pytest.raises(StandoffError, match=r"Override: scenarios\.count"):
        load_text(CLEAN, {"scenarios.count": -1})


@pytest.mark.parametrize("preset", sorted(CONFIG_DIRECTORY.glob("*.yaml")), ids=lambda path: path.stem)
def test_preset_json_round_trip_is_exact(preset):
    config = load_config(preset)
    assert config.structure is not None
    assert Config.model_validate(config.model_dump(mode="json")) == config
    assert config.mesh_check.enforce == config.source.afterburn == (preset.stem != "paper")


def test_load_config_cuda_with_blastfoam_is_rejected(load_text):
    assert load_text("solver: {device: cuda}").solver.device == "cuda"
    assert load_text("solver: {name: blastfoam, device: auto}").solver.device == "auto"
    with pytest.raises(StandoffError, match="blastFoam runs on CPUs only"):
        load_text("solver: {name: blastfoam, device: cuda}")


def test_readme_lists_every_key_and_default():
    rows = re.findall(
        r"^\| (`[^|]*`) \| ([^|]*) \|", (CONFIG_DIRECTORY / "README.md").read_text(), re.MULTILINE
    )
    defaults = {key: default for cell, default in rows for key in re.findall(r"`([\w.]+)(?<!\.yaml)`", cell)}
    keys = set(list_config_keys())
    sections = {key.rpartition(".")[0] for key in keys}
    assert keys - sections <= set(defaults) <= keys
    for key, default in defaults.items():
        is_key_reference = any(other.endswith(f".{default.strip('`')}") for other in keys if "." in default)
        if re.fullmatch("`[^`]*`", default) and not is_key_reference and not key.startswith("structure."):
            assert load_config(None, {key: yaml.safe_load(default.strip("`"))}) == Config(), key


@pytest.mark.parametrize(
    ("modules", "banned"),
    [
        ("config", "numpy"),
        ("storage, standoff.tables", "scipy pandas pydantic manifold3d meshio openpyxl"),
    ],
)
def test_import_excludes_heavy_modules(modules, banned):
    code = f"import sys, standoff.{modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not set(loaded.split()) & set(banned.split())
