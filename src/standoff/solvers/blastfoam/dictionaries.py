"""Syntax validation of OpenFOAM dictionaries with PyFoam.

PyFoam's lexer rejects valid tokens, such as `.5`, `div(phi,(a/b))` and `#calc`. Each token is therefore
replaced by a placeholder on the same line, and PyFoam parses the structure of entries, lists and blocks.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

_TOKEN_PATTERN = re.compile(
    r"""(?P<comment> //[^\n]* | /\*.*?\*/ )
      | (?P<value> "(?:\\.|[^"\\\n])*" | \#\{.*?\#\} | \#eval\s*\{(?:\$\{[^{}]*\}|[^{}])*\} | \d+\{[^{};]+\}
                 | [-+.\d][^\s;(){}\[\]"/]* | \[[^\[\];{}]*\] )
      | (?P<unterminated> " | /\* | \#\{ )
      | (?P<punctuation> [;(){}] )
      | (?P<word> (?:\$\{[^\s;]*\}|[^\s;(){}"/])(?:\$\{[^\s;]*\}|/(?![/*])|[^\s;{}"/])* | / )""",
    re.VERBOSE | re.DOTALL,
)
_HEADER_PATTERN = re.compile(r"\bFoamFile\s*\{[^}]*\bclass\s+(dictionary|(vol|surface|point)\w+Field)\s*;")
_INCLUDE_PATTERN = re.compile(r'#s?include(?:IfPresent)?\s*"([^"]+)"')
# Directives that select text or take arguments up to the end of the line, and need no semicolon.
_DIRECTIVE_PATTERN = re.compile(
    r"#(s?include\w*|inputMode|inputStyle|remove|message|if|ifeq|ifEq|el\w+|endif)\b"
)


class Diagnostic(NamedTuple):
    line_index: int
    cause: str
    is_error: bool = True


def _iterate_tokens(text: str) -> Iterator[tuple[int, str | None, str]]:
    """Yield (line index, kind, token), without comments."""
    position = line_index = 0
    while match := _TOKEN_PATTERN.search(text, position):
        token, depth = match[0], 0
        if match.lastgroup == "word":  # A word includes parentheses, up to the first unmatched one.
            for offset, character in enumerate(token):
                depth += (character == "(") - (character == ")")
                if depth < 0:
                    token = token[:offset]
                    break
            if depth > 0:
                token = token[: token.index("(")]
        line_index += text.count("\n", position, match.start())
        if match.lastgroup != "comment":
            yield line_index, match.lastgroup, token
        line_index += token.count("\n")
        position = match.start() + len(token)


def _mask_tokens(text: str) -> tuple[list[int], str]:
    """Return line indices and symbols: punctuation, `x` for a word or value, `!` for an unclosed token."""
    line_indices, symbols = [], ""
    directive_line, directive_depth = None, 0
    for line_index, kind, token in _iterate_tokens(text):
        if kind == "word" and _DIRECTIVE_PATTERN.match(token):
            directive_line = line_index
        elif directive_depth or (directive_line is not None and token == "("):
            directive_depth += (token == "(") - (token == ")")
        elif line_index != directive_line or kind == "punctuation":
            directive_line = None
            line_indices.append(line_index)
            symbols += "!" if kind == "unterminated" else token[0] if token[0] in "$;(){}" else "x"
    # A `$macro` that is a whole entry needs no semicolon.
    symbols = re.sub(r"(?<![^;{}])\$+(?=\}|$)", lambda match: ";" * len(match[0]), symbols)
    return line_indices, symbols.replace("$", "x")


@cache
def _build_parser() -> Callable[[str], int | None]:
    """Return a function that gives the index of the first invalid symbol (the length at EOF), or None."""
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        from PyFoam.RunDictionary.ParsedParameterFile import FoamFileParser, PyFoamParserError

    # PyFoam regenerates its LALR tables for each instance, so one instance parses every file.
    parser = FoamFileParser("x x;", noHeader=True, noVectorOrTensor=True)
    parse, lexer = parser.yacc.parse, parser.lex.lexer

    @lru_cache(maxsize=256)
    def find_invalid_symbol(symbols: str) -> int | None:
        try:
            parse(" ".join(symbols), lexer=lexer)
        except PyFoamParserError as error:
            return len(symbols) if error.data is None else error.data.lexpos // 2
        return None

    return find_invalid_symbol


def check_syntax(text: str, is_fragment: bool = False) -> Iterator[Diagnostic]:
    """Yield probable missing delimiters as warnings, and the first syntax error."""
    line_indices, symbols = _mask_tokens(text)
    if "!" in symbols:
        yield Diagnostic(line_indices[symbols.index("!")], "a string, comment or `#{` is never closed")
        return
    find_invalid_symbol = _build_parser()
    error_index = find_invalid_symbol(symbols)
    # An included fragment may be spliced into a list, and a header may be followed by a bare list.
    allow_list = is_fragment or re.match(r"x\{[x;]*\}x?\(.*\)$", symbols)
    if error_index is not None and allow_list and find_invalid_symbol(f"x({symbols});") is None:
        return

    lines = text.split("\n")
    indents = [len(line) - len(line.lstrip()) for line in lines]
    open_indices: list[int] = []
    key_index = 0
    for index, (line_index, symbol) in enumerate(zip(line_indices, symbols[:error_index], strict=False)):
        # OpenFOAM accepts `a 1 b 2;` as one entry, so that b silently keeps its default.
        if (
            index >= key_index + 2
            and line_index > line_indices[index - 1]
            and lines[line_index].lstrip()[:1].isalpha()
            and indents[line_index] <= indents[line_indices[key_index]]
            and not (open_indices and symbols[open_indices[-1]] == "(")
        ):
            cause = "no `;` here, so OpenFOAM reads the next line as part of this entry"
            yield Diagnostic(line_indices[index - 1], cause, is_error=False)
        if symbol in "({":
            open_indices.append(index)
        elif symbol in ")}":
            open_indices.pop()
        if symbol in ";{}":
            key_index = index + 1
    if error_index is None:
        return

    symbol = symbols[error_index : error_index + 1]  # Empty at the end of the file.
    bracket = symbols[open_indices[-1]] if open_indices else ""
    if bracket and (not symbol or bracket + symbol == "(}"):
        yield Diagnostic(line_indices[open_indices[-1]], f"`{bracket}` is never closed")
    elif symbol in ("", "}") and key_index < error_index:
        yield Diagnostic(line_indices[error_index - 1], "missing `;` at the end of the entry")
    elif symbols[error_index:].strip("};"):
        yield Diagnostic(line_indices[error_index], f"unexpected `{symbol}`")
    else:  # OpenFOAM accepts surplus braces after the last entry.
        yield Diagnostic(line_indices[error_index], "surplus `}`: a `{` may be missing above", is_error=False)


def check_dictionaries(texts: dict[str, str], default_names: set[str]) -> Iterator[tuple[str, Diagnostic]]:
    """Parse each file that is in `default_names`, has a dictionary header, or is included by another.

    Scripts, tables and geometry are not parsed.
    """
    included = {
        PurePosixPath(path).name for text in texts.values() for path in _INCLUDE_PATTERN.findall(text)
    }
    for name, text in texts.items():
        if name == "Allrun":
            continue
        is_fragment = PurePosixPath(name).name in included and name not in default_names
        if is_fragment or name in default_names or _HEADER_PATTERN.search(text):
            yield from ((name, diagnostic) for diagnostic in check_syntax(text, is_fragment))
