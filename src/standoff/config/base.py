"""The base class and field types of the config sections."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

MAX_VERTICES = 2000


class Settings(BaseModel):
    """An immutable section that rejects unknown keys and non-finite numbers."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, populate_by_name=True, serialize_by_alias=True
    )

    @model_validator(mode="before")
    @classmethod
    def _validate_raw_values(cls, values: Any) -> Any:
        """Give an empty section its defaults, and reject a boolean for a numeric key."""
        if values is None:
            return {}
        if isinstance(values, dict):
            for key, field in cls.model_fields.items():
                if isinstance(values.get(key), bool) and field.annotation in (
                    int,
                    float,
                    float | None,
                    int | None,
                ):
                    raise ValueError(f"{key} should be a number, not {str(values[key]).lower()}")
        return values


def _resolve_path(path: Path, info: ValidationInfo) -> Path:
    directory = (info.context or {}).get("directory", Path())
    return (directory / path.expanduser()).resolve()


def _coerce_range(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return (value, value)
    if len(value) != 2:
        raise ValueError(f"give [lowest, highest] or one number, not {len(value)} values")
    return value


def _validate_range_order(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"the range is reversed: write [{pair[1]:g}, {pair[0]:g}]")
    return pair


def _validate_vector_length(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) != 3:
        raise ValueError(f"give three numbers, not {len(value)} (decimals take a point, as in 2.5)")
    return value


def validate_plan_shape(vertices: "Vertices", is_polygon: bool, subject: str) -> None:
    import shapely

    if len(vertices) < 2 + is_polygon:
        raise ValueError(f"{subject} needs at least {2 + is_polygon} points, not {len(vertices)}")
    shape = shapely.Polygon(vertices) if is_polygon else shapely.LineString(vertices)
    if not (shape.convex_hull.area if is_polygon else shape.length):
        raise ValueError(f"{subject} has no {'area' if is_polygon else 'length'}")
    if not shape.is_valid:
        x, y = shapely.is_valid_reason(shape).partition("[")[2].rstrip("]").split()
        raise ValueError(
            f"{subject} crosses itself at ({float(x):g}, {float(y):g}): list its points in order"
        )


def _validate_plan_point(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"give each point in plan as [x, y], not {value!r}")
    return value


UserPath = Annotated[Path, AfterValidator(_resolve_path)]
Range = Annotated[tuple[float, float], BeforeValidator(_coerce_range), AfterValidator(_validate_range_order)]
PlanPoint = Annotated[tuple[float, float], BeforeValidator(_validate_plan_point)]
Vertices = Annotated[tuple[PlanPoint, ...], Field(max_length=MAX_VERTICES)]
Triple = Annotated[tuple[float, float, float], BeforeValidator(_validate_vector_length)]
