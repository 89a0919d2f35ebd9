"""Writer of LS-DYNA keyword files."""

from collections.abc import Iterator

from standoff.export.decks.deck import Deck, format_comments


def format_ls_dyna(deck: Deck) -> Iterator[str]:
    """A positive *LOAD_SEGMENT pressure acts against the segment's right-hand normal."""
    yield "*KEYWORD"
    yield from format_comments("$", [*deck.notes, "Add this file to the model with *INCLUDE."])
    for load in deck.curves:
        yield from format_comments("$", [f"Curve {load.number}: {load.description}"])
        yield "*DEFINE_CURVE"
        yield _format_card(load.number, 0, 1.0, 1.0, 0.0, 0.0, 0)
        yield from (f"{time:>20}{pressure:>20}" for time, pressure in deck.format_points(load.curve))
        if deck.faces:
            for nodes in deck.faces.node_labels[deck.faces.nodes[load.face_indices]].tolist():
                yield "*LOAD_SEGMENT"
                yield _format_card(load.number, 1.0, 0.0, *nodes)
    yield "*END"


def _format_card(*fields: float) -> str:
    return "".join(f"{field:>10}" for field in fields)
