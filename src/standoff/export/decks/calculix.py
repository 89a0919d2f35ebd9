"""Writer of input files for CalculiX and Abaqus."""

from collections.abc import Iterator

from standoff.export.decks.deck import Deck, format_comments


def format_calculix(deck: Deck) -> Iterator[str]:
    """A positive *DLOAD pushes into a solid's face, but along the normal of a shell element."""
    usage = "Add this file to the dynamic step with *INCLUDE. Detonation is at the start of that step."
    yield from format_comments("**", [*deck.notes, usage])
    for load in deck.curves:
        yield from format_comments("**", [load.description])
        yield f"*AMPLITUDE, NAME={load.identifier}"
        yield from map(", ".join, deck.format_points(load.curve))
    if faces := deck.faces:
        for load in deck.curves:
            yield f"*DLOAD, AMPLITUDE={load.identifier}"
            for index in load.face_indices:
                face_number = faces.face_numbers[index]
                magnitude = 1.0 if face_number or faces.is_reversed[index] else -1.0
                yield f"{faces.element_labels[index]}, P{face_number or ''}, {magnitude}"
