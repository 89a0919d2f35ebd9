"""Regression with 95% prediction intervals on plain arrays, independent of the blast domain."""

from importlib import import_module
from typing import Any

from standoff.errors import StandoffError
from standoff.surrogates.protocol import Prediction, Surrogate, Weights

__all__ = ["FAMILIES", "Prediction", "Surrogate", "Weights", "create", "deserialize_surrogate", "get_family"]

# Family name: (module in `families`, class). The module is imported on first use.
FAMILIES = {
    "bdl": ("bdl", "BayesianEnsemble"),
    "bdl-paper": ("bdl_paper", "PaperNetwork"),
    "rvm": ("rvm", "RelevanceVectorMachine"),
    "bp": ("bp", "BackPropagationNetwork"),
    "elm": ("elm", "ExtremeLearningMachine"),
    "dbn": ("dbn", "DeepBeliefNetwork"),
}


def get_family(name: str) -> type[Surrogate]:
    if name not in FAMILIES:
        raise StandoffError(f"Unknown model {name!r}. Choose from: {', '.join(FAMILIES)}.")
    module_name, class_name = FAMILIES[name]
    return getattr(import_module(f"{__name__}.families.{module_name}"), class_name)


def create(name: str, **parameters: Any) -> Surrogate:
    """Return an unfitted surrogate of the family `name`."""
    return get_family(name)().set_params(**parameters)


def deserialize_surrogate(state: dict[str, Any]) -> Surrogate:
    """Return the fitted surrogate that was serialized as `state`."""
    return get_family(state["family"]).from_state(state)
