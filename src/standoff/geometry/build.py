"""From the `structure` section to one closed surface."""

from __future__ import annotations

from typing import TYPE_CHECKING

from standoff.geometry.structure import Structure

if TYPE_CHECKING:
    from standoff.config import Config


def build_structure(config: Config) -> Structure | None:
    """The union of the parts and the mesh file, cut off at the ground. None for a free field."""
    if config.structure is None:
        return None
    from standoff.geometry.assembly import assemble_structure

    return assemble_structure(config.structure, config.ground)
