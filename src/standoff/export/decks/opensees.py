"""Writers of OpenSees time series and load patterns, for OpenSeesPy and for Tcl."""

from collections.abc import Iterator
from itertools import batched

import numpy as np

from standoff.export.decks.deck import Deck, DeckCurve, format_comments

USAGE = (
    "Run this file after the model is built. Detonation is at the domain's time 0, so reset that time after "
    "a static analysis (loadConst -time 0.0)."
)


def format_opensees_python(deck: Deck) -> Iterator[str]:
    yield from format_comments("#", [*deck.notes, USAGE])
    yield "import openseespy.opensees as ops"
    for load in deck.curves:
        yield from format_comments("#", [f"Series {load.number}: {load.description}"])
        yield f'ops.timeSeries("Path", {load.number},'
        for option, rows in _format_series(deck, load):
            yield f'    "{option}",'
            yield from (f"    {', '.join(row)}," for row in rows)
        yield ")"
        if deck.faces:
            yield f'ops.pattern("Plain", {load.number}, {load.number})'
            yield from (f"ops.load({', '.join(fields)})" for fields in _format_nodal_loads(deck, load))


def format_opensees_tcl(deck: Deck) -> Iterator[str]:
    yield from format_comments("#", [*deck.notes, USAGE])
    for load in deck.curves:
        yield from format_comments("#", [f"Series {load.number}: {load.description}"])
        options = (
            "\n    ".join([f"{option} {{", *map(" ".join, rows)]) + "\n}"
            for option, rows in _format_series(deck, load)
        )
        yield f"timeSeries Path {load.number} {' '.join(options)}"
        if deck.faces:
            yield f"pattern Plain {load.number} {load.number} {{"
            yield from (f"    load {' '.join(fields)}" for fields in _format_nodal_loads(deck, load))
            yield "}"


def _format_series(deck: Deck, load: DeckCurve) -> Iterator[tuple[str, Iterator[tuple[str, ...]]]]:
    times, pressures = zip(*deck.format_points(load.curve), strict=True)
    yield "-time", batched(times, 6, strict=False)
    yield "-values", batched(pressures, 6, strict=False)


def _format_nodal_loads(deck: Deck, load: DeckCurve) -> Iterator[list[str]]:
    """Yield each node's label and its force under unit pressure. Nodes of shells also have three moments."""
    assert deck.faces
    faces = deck.faces.select(load.face_indices)
    nodes, rows = np.unique(faces.nodes, return_inverse=True)
    forces = np.zeros((len(nodes), 3))
    np.subtract.at(forces, rows, faces.compute_corner_areas() / deck.scales.length_m**2)
    has_moments = np.isin(nodes, faces.nodes[faces.is_shell])
    for label, force, moment_count in zip(faces.node_labels[nodes], forces, 3 * has_moments, strict=True):
        yield [str(label), *(f"{component:z.6e}" for component in force), *["0.0"] * moment_count]
