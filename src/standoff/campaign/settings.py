"""The serialisation of config sections that identities and stage keys hash."""

from typing import Any

from pydantic import BaseModel

# These config keys are always hashed. Any other is hashed only when it differs from its default, so that a
# new setting changes no existing identity. Never edit this list, nor the default of a key outside it.
_FIXED_KEYS = frozenset(
    """
    afterburn azimuth_deg batch box centre coefficients compare count cylinder design
    directional_coefficient distance_m elevation_deg enabled from enforce file folds formula grid_search
    holdout initial mass_kg material max min model offset parts radius recover_peaks repeats resolutions
    rotate_deg seed skip speed_m_s to steps structure target_mape tolerance units
    """.split()  # noqa: SIM905
)
# An entry of `structure.parts` has its own list, so that it can gain a key such as `file`.
_FIXED_PART_KEYS = frozenset({"box", "cylinder"})


def serialize_settings(section: BaseModel, *excluded_keys: str) -> dict[str, Any]:
    """Return `section` as JSON values under its config keys, without `excluded_keys`."""
    values = section.model_dump(mode="json", exclude=set(excluded_keys))
    return dict(_drop_new_defaults(section, values))


def _drop_new_defaults(setting: Any, serialized: Any, fixed_keys: frozenset[str] = _FIXED_KEYS) -> Any:
    if isinstance(setting, BaseModel):
        result = {}
        for name, field in type(setting).model_fields.items():
            key, value = field.serialization_alias or name, getattr(setting, name)
            if key in serialized and (key in fixed_keys or value != field.default):
                nested_keys = _FIXED_PART_KEYS if key == "parts" else _FIXED_KEYS
                result[key] = _drop_new_defaults(value, serialized[key], nested_keys)
        return result
    if isinstance(setting, tuple | list):
        return [
            _drop_new_defaults(item, value, fixed_keys)
            for item, value in zip(setting, serialized, strict=True)
        ]
    return serialized
