"""The content of one scenario's deck, independent of its format."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from standoff.export import DeckUnits
from standoff.export.decks.faces import Faces
from standoff.export.shaping import Curve
from standoff.geometry.box_tree import Indices
from standoff.unit_system import INCH_M, PSI_PA

SIGNATURE = "Blast loads written by Standoff"
COMMENT_WIDTH = 76  # LS-DYNA's lines have 80 columns.
MAX_IDENTIFIER_LENGTH = 60


class UnitScales(NamedTuple):
    """The deck's units, measured in SI, and their symbols."""

    length_m: float
    time_s: float
    pressure_pa: float
    length: str
    time: str
    pressure: str
    force: str


UNIT_SCALES = {
    DeckUnits.M_KG_S: UnitScales(1.0, 1.0, 1.0, "m", "s", "Pa", "N"),
    DeckUnits.MM_T_S: UnitScales(1e-3, 1.0, 1e6, "mm", "s", "MPa", "N"),
    DeckUnits.MM_KG_MS: UnitScales(1e-3, 1e-3, 1e9, "mm", "ms", "GPa", "kN"),
    DeckUnits.IN_LBF_S: UnitScales(INCH_M, 1.0, PSI_PA, "in", "s", "psi", "lbf"),
}


@dataclass(frozen=True)
class DeckCurve:
    """`number` and `identifier` are unique in the deck. The curve loads the faces at `face_indices`."""

    number: int
    identifier: str
    description: str
    curve: Curve
    face_indices: Indices


@dataclass(frozen=True)
class Deck:
    """A positive pressure acts against the normal of each face in `faces`, which is None without a mesh."""

    notes: list[str]
    scales: UnitScales
    curves: list[DeckCurve]
    faces: Faces | None

    def format_points(self, curve: Curve) -> Iterator[tuple[str, str]]:
        """Yield time and pressure in the deck's units. Each has a decimal point and at most 16 characters."""
        points = np.column_stack(curve) / [self.scales.time_s, self.scales.pressure_pa]
        points[np.abs(points) < 1e-30] = 0  # Single precision cannot hold less.
        return ((f"{time:.8e}", f"{pressure:.6e}") for time, pressure in points.tolist())


def format_comments(prefix: str, paragraphs: Iterable[str]) -> Iterator[str]:
    """Yield ASCII lines. Tcl would continue a comment that ends in a backslash, so none remains."""
    for paragraph in paragraphs:
        text = re.sub(r"[^ -\[\]-~]", "?", paragraph)
        yield from (f"{prefix} {line}" for line in textwrap.wrap(text, COMMENT_WIDTH, break_on_hyphens=False))


def create_identifiers(names: Iterable[str], prefix: str) -> list[str]:
    """Return names that are valid in decks and file systems, and distinct in any letter case."""
    identifiers: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        identifier = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:MAX_IDENTIFIER_LENGTH]
        if not identifier[:1].isalpha():
            identifier = f"{prefix}_{identifier or number}"
        while identifier.lower() in identifiers:
            identifier = f"{identifier}_{number}"
        identifiers[identifier.lower()] = identifier
    return list(identifiers.values())
