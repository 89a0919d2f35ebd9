"""The block types of a report, and template rendering."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Level = Literal["bad", "caution", "good", "note"]


@dataclass(frozen=True)
class TextBlock:
    text: str
    kind: Literal["paragraph", "heading", "code", "viewer"] = "paragraph"


@dataclass(frozen=True)
class Finding:
    level: Level
    title: str
    text: str
    kind: ClassVar = "finding"


@dataclass(frozen=True)
class FigureBlock:
    """A figure that is embedded in the page, and saved as figures/NAME.png and figures/NAME.pdf."""

    name: str
    caption: str
    figure: Figure
    kind: ClassVar = "figure"


@dataclass(frozen=True)
class TableBlock:
    """A table whose first `text_columns` columns are left-aligned text, and the rest numbers."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    highlighted_rows: Sequence[int] = ()
    kind: ClassVar = "table"


Block = TextBlock | Finding | FigureBlock | TableBlock


def make_heading(text: str) -> TextBlock:
    return TextBlock(text, "heading")


def render_template(template: str, **values: Any) -> str:
    """Render `template` from web/, with every value HTML-escaped."""
    environment = Environment(
        loader=PackageLoader("standoff.report", "web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {}  # keep the key order, which tojson sorts by default
    environment.filters["typeset"] = _typeset_text
    return environment.get_template(template).render(values)


def _typeset_text(text: str) -> Markup:
    """Escape `text`, then mark up the scaled-distance exponent and backquoted Standoff commands."""
    html = str(escape(text)).replace("^(1/3)", "<sup>1/3</sup>")
    return Markup(re.sub(r"`((?:standoff |surrogate\.)[\w :]+)`", r"<code>\1</code>", html))
