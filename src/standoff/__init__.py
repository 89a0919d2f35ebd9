"""Blast loads on structures in milliseconds, with intervals, for protective design.

    model = standoff.load("model.h5")
    loads = model.predict({"mass_kg": 500, "x": 60, "y": 0, "z": 0})

docs/api.md is the reference. Each name is imported on first access, so `import standoff` loads no library.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "CampaignModel",
    "StandoffError",
    "StandoffWarning",
    "TableModel",
    "airblast",
    "diff",
    "fit",
    "load",
    "load_config",
    "read_design_loads",
    "setback",
    "simulate",
    "storage",
    "surrogates",
    "train",
]

if TYPE_CHECKING:
    from standoff import storage, surrogates
    from standoff.campaign.standalone import simulate
    from standoff.config import load_config
    from standoff.design.comparison import diff
    from standoff.design.schedule import read_design_loads
    from standoff.design.setback_search import setback
    from standoff.errors import StandoffError, StandoffWarning
    from standoff.physics.airblast import airblast
    from standoff.prediction import CampaignModel, TableModel, load
    from standoff.training.api import fit, train
else:
    _NAMES_BY_MODULE = {
        "campaign.standalone": ("simulate",),
        "config": ("load_config",),
        "design.comparison": ("diff",),
        "design.schedule": ("read_design_loads",),
        "design.setback_search": ("setback",),
        "physics.airblast": ("airblast",),
        "errors": ("StandoffError", "StandoffWarning"),
        "prediction": ("CampaignModel", "TableModel", "load"),
        "training.api": ("fit", "train"),
    }

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        if name in __all__:
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
