"""Loading and rendering the Jinja templates of a case, with errors located in the template's source."""

import re
import traceback
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream

from standoff.errors import StandoffError, emit_warning
from standoff.installation import WORKFLOW_ROOT
from standoff.solvers.blastfoam.dictionaries import check_dictionaries

DEFAULT_DIRECTORY = WORKFLOW_ROOT / "cases" / "templates"

# Every case of a campaign renders the same templates.
_emit_warning_once = cache(emit_warning)


def find_templates(user_directory: Path | None) -> dict[str, Path]:
    """Map paths relative to a case to template files. `user_directory` adds to or overrides the defaults."""
    if user_directory is not None and not user_directory.is_dir():
        raise StandoffError(f"solver.blastfoam.templates: {user_directory} is not a directory.")
    # Editors' hidden and backup files must not change the identity of finished cases.
    paths = {
        path.relative_to(directory).as_posix(): path
        for directory in filter(None, (DEFAULT_DIRECTORY, user_directory))
        for path in directory.rglob("*")
        if path.is_file() and not path.name.endswith("~") and "/." not in f"/{path.relative_to(directory)}"
    }
    return dict(sorted(paths.items()))


def read_template(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


class _SourceLineMarkers(Extension):
    """Ends each line of literal text with its template's path and line number, between NUL characters."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == "data":
                *lines, tail = token.value.split("\n")
                marked = (f"{s}\0{stream.filename}, line {n}\0\n" for n, s in enumerate(lines, token.lineno))
                token = Token(token.lineno, token.type, "".join(marked) + tail)
            yield token


@lru_cache(maxsize=4)
def _create_environment(sources: frozenset[tuple[str, Path, str]], mark_lines: bool) -> jinja2.Environment:
    """Cached by the (name, path, text) of every template, so that a campaign compiles each only once."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader({name: (text, str(path), None) for name, path, text in sources}.get),
        extensions=[_SourceLineMarkers] if mark_lines else [],
        keep_trailing_newline=mark_lines,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["vector"] = lambda point: "(" + " ".join(f"{value:.12g}" for value in point) + ")"
    return environment


def _locate_source_line(marked_text: str, line_index: int, path: Path) -> str:
    """Return the template file and line that produced a line of the text that was rendered from `path`."""
    marker = re.search("\0(.*?)\0", marked_text.split("\n", line_index)[-1])
    return marker[1] if marker else f"{path}, line {len(read_template(path).splitlines())}"


def render_templates(user_directory: Path | None, context: dict[str, Any]) -> dict[str, str]:
    """Render all templates and parse the dictionaries. Omit templates named _*, and empty output."""
    paths = find_templates(user_directory)
    sources = frozenset((name, path, read_template(path)) for name, path in paths.items())
    environment = _create_environment(sources, mark_lines=False)
    texts = {}
    for name in (name for name in paths if not Path(name).name.startswith("_")):
        try:
            texts[name] = environment.get_template(name).render(context)
        except Exception as error:  # A template's expressions can raise any exception.
            frames = [
                f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename) in paths.values()
            ]
            location = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else paths[name]
            raise StandoffError(f"{location}: {getattr(error, 'message', error)}") from error
    default_names = {name for name in texts if (DEFAULT_DIRECTORY / name).is_file()}
    for name, diagnostic in check_dictionaries(texts, default_names):
        marked_text = _create_environment(sources, mark_lines=True).get_template(name).render(context)
        location = _locate_source_line(marked_text, diagnostic.line_index, paths[name])
        if diagnostic.is_error:
            line = texts[name].split("\n")[diagnostic.line_index].strip()
            raise StandoffError(f"{location}: {diagnostic.cause}. The rendered line is: {line[:200]}")
        _emit_warning_once(f"{location}: {diagnostic.cause}.")
    return {name: text.strip() for name, text in texts.items() if text.strip()}
