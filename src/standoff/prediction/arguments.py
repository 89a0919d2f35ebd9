"""Validation of the arguments of `sweep` and `envelope`, for Python callers and commands alike."""

import math
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from standoff.errors import StandoffError
from standoff.geometry import Probes
from standoff.tables import normalize_column_name

type Bounds = tuple[float, float]


def parse_number(name: str, value: Any) -> float:
    with suppress(TypeError, ValueError):
        if not isinstance(value, bool | np.bool_) and math.isfinite(number := float(value)):
            return number
    raise StandoffError(f"{name} must be a finite number, not {value!r}.")


def parse_bounds(name: str, value: Any) -> Bounds:
    ends = np.asarray(value, object)
    if ends.shape != (2,):
        raise StandoffError(f"The range of {name} must be two numbers, (low, high), not {value!r}.")
    return parse_number(name, ends[0]), parse_number(name, ends[1])


def resolve_parameter_name(name: str, candidates: Collection[str]) -> str:
    """Return the model's spelling of `name`. The unit suffix may be omitted, as in `mass`."""
    key = normalize_column_name(str(name))
    matches = (
        [candidate for candidate in candidates if candidate == str(name)]
        or [candidate for candidate in candidates if normalize_column_name(candidate) == key]
        or [candidate for candidate in candidates if normalize_column_name(candidate).startswith(f"{key}_")]
    )
    if len(matches) != 1:
        raise StandoffError(f"{name!r} names no single parameter. Choose from: {', '.join(candidates)}.")
    return matches[0]


def select_probes(probes: Probes, names: str | Iterable[str]) -> Probes:
    items = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    if not items or not all(isinstance(item, str) for item in items):
        raise StandoffError(f"probes must be a name or a list of names, such as {probes.names[0]!r}.")
    selected = tuple(dict.fromkeys(items))
    index_by_name = {name: index for index, name in enumerate(probes.names)}
    for name in selected:
        if name not in index_by_name:
            raise StandoffError(f"There is no probe {name!r}. The first is {probes.names[0]!r}.")
    indices = [index_by_name[name] for name in selected]
    return Probes(selected, probes.points[indices], probes.normals[indices], probes.coordinates[indices])
