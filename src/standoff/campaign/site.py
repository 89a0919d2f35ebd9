"""The structure and the points on it, which all cases of a campaign share."""

from dataclasses import dataclass
from typing import Any, Self

from standoff import storage
from standoff.config import Config
from standoff.errors import StandoffError
from standoff.geometry import Probes, Structure, build_probes, build_structure, sample_surface_probes
from standoff.geometry.panels import Panels, concatenate_probes, read_panels
from standoff.scenarios import compute_design_centre


@dataclass(frozen=True)
class Site:
    """`probes` ends with the centres of `panels`."""

    structure: Structure | None
    probes: Probes
    surface: Probes | None
    panels: Panels | None = None

    @classmethod
    def from_config(cls, config: Config, has_surface: bool = True) -> Self:
        structure = build_structure(config)
        count = config.solver.surface_points * has_surface
        surface = (
            sample_surface_probes(structure, count, config.ground)
            if structure is not None and count
            else None
        )
        probes = build_probes(config, structure)
        if structure is None or not config.panels.file:
            return cls(structure, probes, surface)
        panels = read_panels(config.panels.file, structure, config.ground)
        if names := sorted(set(panels.centres.names) & set(probes.names)):
            raise StandoffError(
                f"{config.panels.file}: panel {names[0]!r} has the name of a probe. Rename it."
            )
        return cls(structure, concatenate_probes(probes, panels.centres), surface, panels)

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        return cls(
            storage.structure_from_tree(tree["structure"]),
            storage.probes_from_tree(tree["probes"]),
            storage.probes_from_tree(tree["surface"]) if tree["surface"] else None,
            storage.panels_from_tree(tree.get("panels")),
        )

    def to_tree(self) -> dict[str, Any]:
        return {
            "structure": storage.structure_to_tree(self.structure),
            "probes": storage.probes_to_tree(self.probes),
            "surface": storage.probes_to_tree(self.surface) if self.surface else None,
            "panels": storage.panels_to_tree(self.panels),
        }

    def get_centre(self, config: Config) -> tuple[float, float, float]:
        return compute_design_centre(config, self.structure)
