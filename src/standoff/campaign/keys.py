"""Stage keys: a digest of each stage's inputs. A stage reruns when its key changes."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from standoff.campaign.loads import compute_extraction_key
from standoff.campaign.results import compute_digest
from standoff.campaign.settings import serialize_settings
from standoff.config import Config
from standoff.reading import read_bytes
from standoff.solvers import Solver

MAX_FILE_BYTES = 2_000_000_000
# Increment when a mesh file may be read as a different surface, so that cached sites are read again.
MESH_READER_VERSION = 2
# Increment when cross-validation gives different metrics for the same dataset and settings.
METRICS_VERSION = 2


def compute_stage_keys(config: Config, solver: Solver) -> dict[str, str]:
    """`site` and `design` name the geometry and the scenarios, which outlive a new version of Standoff."""
    design = config.scenarios
    # Probes in a free field are placed by the design's ranges.
    free_field = config.structure is None and [design.distance_m[0], design.centre]
    site = site_inputs = compute_digest(
        [
            _serialize_with_file(config.structure),
            _serialize_with_file(config.probes),
            config.ground,
            config.solver.surface_points,
            free_field,
        ]
    )
    included = [compute_digest(read_bytes(path, MAX_FILE_BYTES)) for path in list_included_files(config)]
    if included or (config.structure and config.structure.file):
        site = compute_digest([site_inputs, MESH_READER_VERSION, *included])
    if config.panels.file:
        site = compute_digest([site, _serialize_with_file(config.panels)])
    scenarios = compute_digest([site, _serialize_with_file(design), config.active_learning.enabled])
    extract = compute_digest(
        [
            scenarios,
            [serialize_settings(part) for part in (config.source, config.mesh_check, config.active_learning)],
            [solver.name, solver.get_identity(), config.solver.resolution],
            compute_extraction_key(config.extraction),
            version("standoff"),
        ]
    )

    def compute_training_key(*unused: str) -> str:
        return compute_digest([extract, serialize_settings(config.surrogate, *unused)])

    def compute_metrics_key(*unused: str) -> str:
        return compute_digest([compute_training_key(*unused), METRICS_VERSION])

    design_loads = compute_digest([compute_training_key("compare"), config.design_loads.max_cases])
    return {
        "site_inputs": site_inputs,
        "site": site,
        "design": scenarios,
        "sample": extract,
        "extract": extract,
        "grid_search": compute_training_key("compare", "grid_search", "model"),
        "train": compute_training_key("compare")
        if config.surrogate.grid_search
        else compute_training_key("compare", "folds", "repeats"),
        "validate": compute_metrics_key("compare"),
        "compare": compute_metrics_key("compare", "grid_search", "model", "repeats"),
        "design_loads": design_loads,
        "report": compute_metrics_key(),
    }


def list_included_files(config: Config) -> list[Path]:
    """Return the parts' files, and those that any mesh file refers to, such as Abaqus includes."""
    if config.structure is None:
        return []
    from standoff.geometry.formats import list_referenced_files

    part_files = [part.file for part in config.structure.parts if part.file]
    meshes = filter(None, [config.structure.file, *part_files])
    return [*part_files, *(path for mesh in meshes for path in list_referenced_files(mesh))]


def _serialize_with_file(section: Any) -> Any:
    """Hash a file's content instead of its path, so that a campaign can be moved.

    `structure.raised` is excluded, because it only disables a check.
    """
    if section is None:
        return None
    file: Path | None = section.file
    content = file and compute_digest(read_bytes(file, MAX_FILE_BYTES))
    settings = serialize_settings(section, "file", "raised")
    for part in settings.get("parts", ()):
        if "file" in part:  # The site key hashes the content. The stem is the part's default name.
            part["file"] = None if "name" in part else Path(part["file"]).stem
    return [settings, content]
