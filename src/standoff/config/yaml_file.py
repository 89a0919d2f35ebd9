"""YAML 1.2 input, with the line number of every value."""

import re
from collections.abc import Container
from pathlib import Path
from typing import Any

from standoff.errors import StandoffError
from standoff.reading import read_utf8

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000

type KeyPath = tuple[str | int, ...]
type LineNumbers = dict[KeyPath, int]


def read_yaml(path: Path, text_keys: Container[str] = ()) -> tuple[Any, LineNumbers]:
    """Return the file's values and their line numbers. See `parse_yaml` for `text_keys`."""
    return parse_yaml(_expand_tabs(path, read_utf8(path, MAX_BYTES).decode()), str(path), text_keys)


def parse_yaml(
    text: str, source: str, text_keys: Container[str], root_path: KeyPath = ()
) -> tuple[Any, LineNumbers]:
    """Parse the document at `root_path`. Scalars under the dotted `text_keys` keep their spelling: 1.10."""
    from ruamel.yaml import YAML, error

    line_numbers: LineNumbers = {}

    def index_node(node: Any, key_path: KeyPath) -> None:
        if len(line_numbers) > MAX_VALUES:
            raise StandoffError(f"{source}: has more than {MAX_VALUES:,} values, which is the limit.")
        if node.id == "scalar":
            if format_key_path(key_path) in text_keys and not node.tag.endswith(":null"):
                node.tag = "tag:yaml.org,2002:str"
            return
        for index, item in enumerate(node.value):
            key_node, child = item if node.id == "mapping" else (item, item)
            key = str(key_node.value) if node.id == "mapping" else index
            child_path, line = (*key_path, key), key_node.start_mark.line + 1
            if child_path in line_numbers:
                raise StandoffError(
                    f"{source}, line {line}: `{key}` is given twice "
                    f"(first on line {line_numbers[child_path]})."
                )
            line_numbers[child_path] = line
            index_node(child, child_path)

    try:
        parser = YAML(typ="safe", pure=True)
        root = parser.compose(text)
        if root is None:
            return None, line_numbers
        index_node(root, root_path)
        return parser.constructor.construct_document(root), line_numbers
    except error.MarkedYAMLError as failure:
        mark, context_mark = failure.problem_mark, failure.context_mark
        position = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        context = f" ({failure.context}, line {context_mark.line + 1})" if context_mark else ""
        raise StandoffError(f"{source}{position}: not valid YAML: {failure.problem}{context}.") from None
    except (error.YAMLError, ValueError, TypeError) as failure:
        raise StandoffError(f"{source}: not valid YAML: {str(failure).splitlines()[0]}.") from None
    except RecursionError:
        raise StandoffError(f"{source}: its values are nested too deeply, or refer to themselves.") from None


def format_key_path(key_path: KeyPath) -> str:
    """Return the dotted key, without list indices and merge keys."""
    return ".".join(key for key in key_path if isinstance(key, str) and key != "<<")


def _expand_tabs(path: Path, text: str) -> str:
    """Replace tabs, which YAML forbids. They are ambiguous only if other lines are indented with spaces."""
    tab_indent = re.search(r"^ *\t[ \t]*[^\s#]", text, re.MULTILINE)
    if tab_indent and re.search(r"^ [ \t]*[^\s#]", text, re.MULTILINE):
        line = text.count("\n", 0, tab_indent.start()) + 1
        raise StandoffError(
            f"{path}, line {line}: indented with a tab, while spaces are used too, so its depth is "
            "ambiguous. Indent with spaces."
        )
    return text.replace("\t", "  ")
