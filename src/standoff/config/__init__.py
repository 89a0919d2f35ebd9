"""Validated settings. Importing this package does not import NumPy."""

from standoff.config.blastfoam import BlastFoamSettings
from standoff.config.loader import list_config_keys, load_config, parse_overrides
from standoff.config.sections import (
    ActiveLearningSettings,
    Config,
    ExtractionSettings,
    MeshCheckSettings,
    ScenarioSettings,
    SolverSettings,
    SourceSettings,
    SurrogateSettings,
)
from standoff.config.structure import ProbeSettings, StructureSettings

__all__ = [
    "ActiveLearningSettings",
    "BlastFoamSettings",
    "Config",
    "ExtractionSettings",
    "MeshCheckSettings",
    "ProbeSettings",
    "ScenarioSettings",
    "SolverSettings",
    "SourceSettings",
    "StructureSettings",
    "SurrogateSettings",
    "list_config_keys",
    "load_config",
    "parse_overrides",
]
