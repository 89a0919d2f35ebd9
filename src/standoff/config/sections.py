"""The configuration of a campaign. config/README.md describes every key."""

import math
import re
from typing import Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from standoff.config.base import Range, Settings, Triple, UserPath
from standoff.config.blastfoam import BlastFoamSettings
from standoff.config.structure import PanelSettings, ProbeSettings, StructureSettings
from standoff.config.zones import ZoneSettings
from standoff.physics.limits import (
    MASS_KG,
    MAX_DISTANCE_M,
    MAX_PROBES,
    MAX_SCENARIOS,
    MAX_SPEED_M_S,
    PAPER_LEVELS,
)

ModelName = Literal["bdl", "bdl-paper", "rvm", "bp", "elm", "dbn"]


class ScenarioSettings(Settings):
    design: Literal["sobol", "paper"] = "sobol"
    file: UserPath | None = None
    count: int = Field(default=120, ge=1, le=MAX_SCENARIOS)
    seed: int = Field(default=1, ge=0)
    mass_kg: Range = (200.0, 2000.0)
    distance_m: Range = (40.0, 100.0)
    speed_m_s: Range = (0.0, 1020.0)
    elevation_deg: Range = (0.0, 60.0)
    azimuth_deg: Range = (0.0, 360.0)
    centre: Triple | None = None
    mass_factor: float = Field(default=1.0, ge=1, le=10)
    zones: tuple[ZoneSettings, ...] = Field(default=(), max_length=100)

    @model_validator(mode="after")
    def _validate_zones(self) -> Self:
        if not self.zones:
            return self
        names = [zone.name for zone in self.zones]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two zones are named {repeated[0]!r}")
        if self.file or self.design != "sobol":
            raise ValueError("`zones` cannot be combined with `file` or `design: paper`")
        for key in ("speed_m_s", "elevation_deg"):
            if getattr(self, key) not in (type(self).model_fields[key].default, (0, 0)):
                raise ValueError(f"{key} does not apply to zones: give each zone its own `speed_m_s` and `z`")
        return self

    @model_validator(mode="after")
    def _validate_ranges(self) -> Self:
        limits = {
            "mass_kg": MASS_KG,
            "distance_m": (0.01, MAX_DISTANCE_M),
            "speed_m_s": (0, MAX_SPEED_M_S),
            "elevation_deg": (-90, 90),
            "azimuth_deg": (-360, 720),
        }
        for key, (minimum, maximum) in limits.items():
            low, high = getattr(self, key)
            if low < minimum or high > maximum:
                raise ValueError(
                    f"{key} is [{low:g}, {high:g}], but must lie between {minimum:g} and {maximum:g}"
                )
        if self.azimuth_deg[1] - self.azimuth_deg[0] > 360:
            raise ValueError("azimuth_deg spans more than 360 degrees")
        max_count = math.prod(PAPER_LEVELS)
        if self.design == "paper" and self.count > max_count:
            raise ValueError(f"count is {self.count}, but the paper's design has {max_count} scenarios")
        return self


class SourceSettings(Settings):
    material: Literal["tnt", "paper"] = "tnt"
    afterburn: bool = True


class SolverSettings(Settings):
    name: Literal["builtin", "blastfoam"] = "builtin"
    device: Literal["cpu", "cuda", "auto"] = "cpu"
    resolution: float | None = Field(default=None, gt=0)
    surface_points: int = Field(default=1000, ge=0, le=MAX_PROBES)
    keep_fields: bool = False
    checkpoint_minutes: float = Field(default=10.0, gt=0)
    memory_gb: float = Field(default=8.0, gt=0)
    blastfoam: BlastFoamSettings = BlastFoamSettings.model_validate({})

    @model_validator(mode="after")
    def _validate_device(self) -> Self:
        if self.name == "blastfoam" and self.device == "cuda":
            raise ValueError("`device: cuda` requires `name: builtin`: blastFoam runs on CPUs only")
        return self


class ExtractionSettings(Settings):
    recover_peaks: bool = True


class MeshCheckSettings(Settings):
    enforce: bool = True
    skip: bool = False
    formula: Literal["kingery-bulmash", "sadovsky", "henrych", "brode", "kinney-graham", "custom"] = (
        "kingery-bulmash"
    )
    coefficients: Triple | None = None
    directional_coefficient: float | None = None
    resolutions: tuple[PositiveFloat, ...] | None = Field(default=None, min_length=1)
    tolerance: float = Field(default=0.10, gt=0, lt=1)
    structure: bool = True

    @model_validator(mode="after")
    def _validate_custom_formula(self) -> Self:
        if (self.formula == "custom") != (self.coefficients is not None):
            raise ValueError("`formula: custom` and `coefficients: [a, b, c]` require each other")
        return self


class SurrogateSettings(Settings):
    model: ModelName = "bdl"
    seed: int = Field(default=0, ge=0)
    steps: int | None = Field(default=None, ge=1)
    folds: int = Field(default=5, ge=2)
    repeats: int = Field(default=5, ge=1)
    grid_search: bool = False
    compare: bool = False

    @model_validator(mode="after")
    def _validate_grid_search_model(self) -> Self:
        if self.grid_search and self.model != "bdl-paper":
            raise ValueError("grid_search tunes the paper's network only: set `model: bdl-paper` with it")
        return self


class ActiveLearningSettings(Settings):
    enabled: bool = False
    initial: int = Field(default=32, ge=1)
    batch: int = Field(default=10, ge=1)
    holdout: int = Field(default=10, ge=1)
    target_mape: float = Field(default=0.04, ge=0, lt=1)


class DesignLoadSettings(Settings):
    max_cases: int = Field(default=32, ge=0, le=MAX_SCENARIOS)


class Config(Settings):
    name: str = "campaign"
    structure: StructureSettings | None = None
    ground: bool = True
    probes: ProbeSettings = ProbeSettings()
    panels: PanelSettings = PanelSettings()
    scenarios: ScenarioSettings = ScenarioSettings()
    source: SourceSettings = SourceSettings()
    solver: SolverSettings = SolverSettings()
    extraction: ExtractionSettings = ExtractionSettings()
    mesh_check: MeshCheckSettings = MeshCheckSettings()
    surrogate: SurrogateSettings = SurrogateSettings()
    active_learning: ActiveLearningSettings = ActiveLearningSettings()
    design_loads: DesignLoadSettings = DesignLoadSettings()
    allow_missing: bool = False

    def __repr__(self) -> str:
        structure, design = self.structure, self.scenarios
        shapes = [f"{len(structure.parts)} parts"] if structure and structure.parts else []
        shapes += [structure.file.name] if structure and structure.file else []
        ranges = ", ".join(
            "{} {:g} to {:g}".format(key, *getattr(design, key))
            for key in ("mass_kg", "distance_m", "speed_m_s")
        )
        ranges = f"zones {', '.join(zone.name for zone in design.zones)}" if design.zones else ranges
        return (
            f"Config {self.name!r}\n"
            f"  structure: {' and '.join(shapes) or 'none'}\n"
            f"  probes: {self.probes.file.name if self.probes.file else self.probes.count}\n"
            f"  scenarios: {design.file.name if design.file else f'{design.count}; {ranges}'}\n"
            f"  solver: {self.solver.name}\n"
            f"  surrogate: {self.surrogate.model}"
        )

    __str__ = __repr__

    @field_validator("name", mode="before")
    @classmethod
    def _validate_name(cls, name: object) -> str:
        if isinstance(name, float | bool):  # The spelling is lost: 1.10 would name the directory 1.1.
            raise ValueError(f"should be a string, not the {type(name).__name__} {name}: quote it")
        if name is None or not re.fullmatch(r"\w[\w.-]{0,63}", str(name)):
            raise ValueError(
                f"{name!r} is not a valid directory name: use up to 64 letters, digits, '_', '-' and '.'"
            )
        return str(name)

    @model_validator(mode="after")
    def _require_resolution(self) -> Self:
        if self.mesh_check.skip and self.solver.resolution is None:
            raise ValueError("mesh_check.skip requires solver.resolution")
        return self

    @model_validator(mode="after")
    def _validate_ground_clearance(self) -> Self:
        design = self.scenarios
        height = design.centre[2] if design.centre else 0.0
        if self.ground and height < 0:
            raise ValueError("scenarios.centre is under the ground (z = 0)")
        if self.ground and height == 0 and design.elevation_deg[0] < 0:
            raise ValueError("scenarios.elevation_deg goes below 0, which is under the ground")
        for key in ("distance_m", "azimuth_deg") if design.zones and self.structure else ():
            if getattr(design, key) != ScenarioSettings.model_fields[key].default:
                raise ValueError(f"scenarios.{key} does not apply to zones: remove it")
        for zone in design.zones:
            if self.ground and zone.z[0] < 0:
                raise ValueError(f"scenarios.zones: z of zone {zone.name!r} is under the ground (z = 0)")
        return self

    @model_validator(mode="after")
    def _require_panel_structure(self) -> Self:
        if self.panels.file and self.structure is None:
            raise ValueError("panels.file needs a `structure`, on whose surface the panels lie")
        return self
