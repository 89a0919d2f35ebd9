"""Validation of user-supplied family parameters."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError

from standoff.errors import StandoffError
from standoff.surrogates import Surrogate, create

# Not settable here: `seed` and `log_target` have their own options, and calibration cannot be disabled.
BASE_PARAMETERS = {field.name for field in fields(Surrogate)}


def create_validated(family: str, parameters: Mapping[str, Any], seed: int) -> Surrogate:
    """Return an unfitted surrogate. Strings are parsed; a number must be positive or the default."""
    model = create(family, seed=seed)
    defaults = {field.name: field.default for field in fields(model) if field.name not in BASE_PARAMETERS}
    for name, raw_value in parameters.items():
        if name not in defaults:
            raise StandoffError(f"{family} has no parameter {name!r}. It has: {', '.join(defaults)}.")
        try:
            value = TypeAdapter(get_type_hints(type(model))[name]).validate_python(raw_value)
            if type(value) in (int, float) and value != defaults[name]:
                TypeAdapter(Annotated[float, Field(gt=0, allow_inf_nan=False)]).validate_python(value)
        except ValidationError as error:
            raise StandoffError(
                f"{family} parameter {name}={raw_value}: {error.errors()[0]['msg'].lower()}."
            ) from None
        model.set_params(**{name: value})
    return model
