"""Load and validate a config file, with errors that name the line, the key and the cause."""

import difflib
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from standoff.config.sections import Config
from standoff.config.yaml_file import KeyPath, LineNumbers, format_key_path, parse_yaml, read_yaml
from standoff.errors import StandoffError

MAX_ERRORS_SHOWN = 8
_OVERRIDE_LINE = 0  # The line number of a value that comes from an override.


def load_config(
    path: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | None = None
) -> Config:
    """Read and validate a campaign's settings. config/README.md describes every key.

    Args:
        path: A YAML file, or None for the defaults.
        overrides: Values that replace the file's, with nested or dotted keys: `{"scenarios.count": 32}`.
            Relative paths, here and in the file, start from the file's directory.

    Returns:
        An immutable `Config` with one attribute for each key: `config.scenarios.count`.

    Raises:
        StandoffError: The file is unreadable, or a key or value is invalid. The message names the line.
    """
    path = None if path is None else Path(path)
    values, line_numbers = read_yaml(path, _list_text_keys()) if path else (None, {})
    if not isinstance(values, dict | None):
        raise StandoffError(f"{path}: expected `key: value` lines, such as `name: depot`.")
    values = _merge_overrides(values or {}, overrides or {}, line_numbers)
    try:
        return Config.model_validate(values, context={"directory": path.parent if path else Path()})
    except ValidationError as error:
        messages = dict.fromkeys(_format_error(details, path, line_numbers) for details in error.errors())
        raise StandoffError("\n".join(list(messages)[:MAX_ERRORS_SHOWN])) from None


def parse_overrides(arguments: Iterable[str] | None) -> dict[str, Any]:
    """Parse the `KEY=VALUE` arguments of `--config` by the rules of a config file, for `load_config`.

    Snakemake's own parsed values are lossy: it reads `name=1.10` as 1.1 and `name=007` as 7.
    """
    overrides: dict[str, Any] = {}
    for argument in arguments or ():
        key, _, text = argument.partition("=")
        value, _ = parse_yaml(text.strip("'\""), f"--config {key}", _list_text_keys(), (key,))
        overrides = _merge_overrides(overrides, {key: value}, {})
    return overrides


def list_config_keys() -> list[str]:
    """Return every dotted key."""
    return list(dict.fromkeys(key for key, _ in _iterate_key_types(Config) if key))


@cache
def _list_text_keys() -> frozenset[str]:
    return frozenset(key for key, value_type in _iterate_key_types(Config) if value_type in (str, Path))


def _iterate_key_types(annotation: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each dotted key at or under `key`, once for every type that its annotation contains."""
    yield key, annotation
    for argument in get_args(annotation):
        yield from _iterate_key_types(argument, key)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield from _iterate_key_types(field.annotation, f"{key}.{field.alias or name}".lstrip("."))


def _merge_overrides(
    values: dict[str, Any], overrides: Mapping[str, Any], line_numbers: LineNumbers, key_path: KeyPath = ()
) -> dict[str, Any]:
    merged = dict(values)
    for dotted_key, value in overrides.items():
        key, _, subkey = str(dotted_key).partition(".")
        value = {subkey: value} if subkey else value
        if isinstance(value, Mapping):
            section = merged.get(key)
            if key == "structure" and section == "default" and "file" not in value:
                section = {"parts": "default"}
            merged[key] = _merge_overrides(
                section if isinstance(section, dict) else {}, value, line_numbers, (*key_path, key)
            )
        else:
            merged[key] = value
            line_numbers[(*key_path, key)] = _OVERRIDE_LINE
    return merged


def _format_error(details: Any, path: Path | None, line_numbers: LineNumbers) -> str:
    key_path = details["loc"]
    key = format_key_path(key_path)
    match details["type"]:
        case "extra_forbidden":
            cause = f"unknown key. {_suggest_key(key)}"
        case "value_error":
            cause = f"{details['ctx']['error']}."
        case "missing":
            cause = "is missing."
        case error_type:
            expected = {
                "model_type": "should have keys under it",
                "tuple_type": "should be a list, as in [1, 2]",
            }.get(error_type, details["msg"].removeprefix("Input "))
            cause = f"{expected}; found {repr(details['input'])[:60]}."
    ancestors = (key_path[:length] for length in range(len(key_path), 0, -1))
    line = next((line_numbers[ancestor] for ancestor in ancestors if ancestor in line_numbers), None)
    source = f"{path or 'Settings'}{f', line {line}' if line else ''}"
    return ": ".join(filter(None, ("Override" if line == _OVERRIDE_LINE else source, key, cause)))


def _suggest_key(unknown_key: str) -> str:
    section, _, name = unknown_key.rpartition(".")
    if ":" in name:
        return "Put a space after the colon."
    keys = list_config_keys()
    sibling_names = [key.rpartition(".")[2] for key in keys if key.rpartition(".")[0] == section]
    homonyms = [key for key in keys if key.rpartition(".")[2] == name]
    if candidates := homonyms or difflib.get_close_matches(name.lower(), sibling_names, n=1):
        return f"Did you mean {' or '.join(f'`{key}`' for key in candidates)}?"
    return f"The valid keys are {', '.join(sibling_names)}."
