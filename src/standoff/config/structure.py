"""The `structure`, `panels` and `probes` sections."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from standoff.config.base import PlanPoint, Range, Settings, Triple, UserPath, Vertices, validate_plan_shape
from standoff.physics.limits import MAX_PROBES

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
GEOJSON_SUFFIXES = (".geojson", ".json")
_FILE_KEYS = ("units", "rotate_deg", "offset")
_GEOJSON_KEYS = (
    "crs",
    "origin",
    "features",
    "exclude_features",
    "height_property",
    "storey_height",
    "default_height",
)

# 30 x 16 x 14 m. The tower's axis lies in the hall's wall and the tank is sunk into the ground, so
# that no two surfaces meet at less than 60 degrees.
DEFAULT_PARTS = (
    {"box": {"min": [-15, -8, 0], "max": [5, 4, 8]}},  # hall
    {"box": {"min": [4, -6, 0], "max": [15, -1, 4.5]}},  # annex
    {"cylinder": {"from": [-8, 4, 0], "to": [-8, 4, 14], "radius": 4}},  # tower
    {"cylinder": {"from": [7, 5.5, 1.25], "to": [15, 5.5, 1.25], "radius": 2.5}},  # tank
)


def _expand_scalar_rotation(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (0, 0, value)


Rotation = Annotated[Triple, BeforeValidator(_expand_scalar_rotation)]
LengthUnit = Literal["m", "cm", "mm", "ft", "in"]


class Box(Settings):
    min: Triple
    max: Triple
    rotate_deg: Rotation = (0.0, 0.0, 0.0)

    @model_validator(mode="after")
    def _validate_volume(self) -> Self:
        for axis, low, high in zip("xyz", self.min, self.max, strict=True):
            if low >= high:
                raise ValueError(f"min must be below max, but {axis} runs from {low:g} to {high:g}")
        return self


class Cylinder(Settings):
    start: Triple = Field(alias="from")
    end: Triple = Field(alias="to")
    radius: float = Field(gt=0)

    @model_validator(mode="after")
    def _validate_length(self) -> Self:
        if self.start == self.end:
            raise ValueError("`from` and `to` are the same point")
        return self


class Prism(Settings):
    footprint: Vertices
    z: Range

    @model_validator(mode="after")
    def _validate_volume(self) -> Self:
        validate_plan_shape(self.footprint, True, "the footprint")
        if self.z[0] == self.z[1]:
            raise ValueError("z must be [bottom, top], with top above bottom")
        return self


class Part(Settings):
    name: str | None = Field(default=None, min_length=1)
    loaded: bool = True
    box: Box | None = None
    cylinder: Cylinder | None = None
    prism: Prism | None = None
    file: UserPath | None = None
    units: LengthUnit | None = None
    rotate_deg: Rotation | None = None
    offset: Triple | None = None
    crs: str | None = None
    origin: PlanPoint | None = None
    features: tuple[str, ...] | None = Field(default=None, min_length=1)
    exclude_features: tuple[str, ...] | None = None
    height_property: str | None = None
    storey_height: float | None = Field(default=None, gt=0)
    default_height: float | None = Field(default=None, gt=0)

    @property
    def is_geojson(self) -> bool:
        return self.file is not None and self.file.suffix.lower() in GEOJSON_SUFFIXES

    @model_validator(mode="after")
    def _validate_single_shape(self) -> Self:
        if sum(shape is not None for shape in (self.box, self.cylinder, self.prism, self.file)) != 1:
            raise ValueError("each part is one `box`, `cylinder`, `prism` or `file`, after its own dash")
        for keys, is_allowed, kind in (
            (_FILE_KEYS, self.file, ""),
            (_GEOJSON_KEYS, self.is_geojson, "GeoJSON "),
        ):
            for key in keys:
                if getattr(self, key) is not None and not is_allowed:
                    hint = (
                        ". A box takes it beside `min` and `max`" if self.box and key == "rotate_deg" else ""
                    )
                    raise ValueError(f"`{key}` applies only to a part with a {kind}`file`{hint}")
        return self


class StructureSettings(Settings):
    parts: tuple[Part, ...] = Field(default=(), max_length=2000)
    file: UserPath | None = None
    units: LengthUnit | None = None
    rotate_deg: Rotation = (0.0, 0.0, 0.0)
    offset: Triple | None = None
    # Only disables a check. Omitted from dumps when false, so that digests of this section do not change.
    raised: bool = Field(default=False, exclude_if=lambda raised: not raised)

    @model_validator(mode="before")
    @classmethod
    def _expand_default(cls, values: Any) -> Any:
        if values == "default":
            return {"parts": DEFAULT_PARTS}
        if isinstance(values, dict) and values.get("parts") == "default":
            return {**values, "parts": DEFAULT_PARTS}
        if isinstance(values, str):
            raise ValueError(f"write `default`, or give `parts` or `file` under it, as in {{file: {values}}}")
        return values

    @model_validator(mode="after")
    def _validate_geometry_source(self) -> Self:
        if not self.parts and self.file is None:
            raise ValueError("give `parts` or `file`, or leave `structure` out for a free field")
        if self.units not in (None, "m") and self.file is None:
            raise ValueError(
                "`units` applies to `file` only: parts are in metres, and a part's file takes its own `units`"
            )
        if self.file and self.file.suffix.lower() in GEOJSON_SUFFIXES:
            raise ValueError(f"GeoJSON footprints are a part: write `parts: [{{file: {self.file.name}}}]`")
        if self.file is None and not any(part.loaded for part in self.parts):
            raise ValueError("every part has `loaded: false`, so there is no surface to load")
        if names := {part.name for part in self.parts if part.name and part.loaded} & {
            part.name for part in self.parts if not part.loaded
        }:
            raise ValueError(f"the parts named {names.pop()!r} differ in `loaded`: give them different names")
        return self


class PanelSettings(Settings):
    file: UserPath | None = None


class ProbeSettings(Settings):
    count: int = Field(default=200, ge=1, le=MAX_PROBES)
    file: UserPath | None = None
