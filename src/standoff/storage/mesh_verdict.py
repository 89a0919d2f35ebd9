"""The result of the mesh check, and the JSON that datasets, models and mesh_check.json store it as."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

type Range = tuple[float, float]

# Stored key: attribute. The keys never change.
_RESOLUTION_KEYS = {
    "resolution": "resolution",
    "passed": "passed",
    "peak_error": "peak_error",
    "impulse_error": "impulse_error",
    "peak_bias": "peak_bias",
    "faulty_probes": "faulty_probe_count",
    "core_seconds": "core_seconds",
    "note": "note",
}


@dataclass(frozen=True)
class ResolutionResult:
    """The worst signed relative errors at one resolution. None where no probe is in the judged range."""

    resolution: float
    passed: bool
    peak_error: float | None
    impulse_error: float | None
    peak_bias: float | None
    faulty_probe_count: int
    core_seconds: float
    note: str


@dataclass(frozen=True)
class MeshVerdict:
    """Ranges are scaled distances in m/kg^(1/3). A negative bias is a load below Kingery-Bulmash."""

    status: Literal["passed", "failed", "unchecked"]
    resolution: float | None
    tolerance: float
    formula: str
    summary: str = ""
    campaign_range: Range | None = None
    evaluated_range: Range | None = None
    peak_bias: float | None = None
    impulse_bias: float | None = None
    resolutions: tuple[ResolutionResult, ...] = ()
    table: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def biases(self) -> dict[str, float | None]:
        return {"peak": self.peak_bias, "impulse": self.impulse_bias}

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.status,
            "resolution": self.resolution,
            "tolerance": self.tolerance,
            "formula": self.formula,
            "own_range": self.campaign_range and list(self.campaign_range),
            "judged_range": self.evaluated_range and list(self.evaluated_range),
            "bias": self.biases,
            "summary": self.summary,
            "resolutions": [
                {key: getattr(result, attribute) for key, attribute in _RESOLUTION_KEYS.items()}
                for result in self.resolutions
            ],
            "table": self.table,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Only `verdict` is required, since a program may write a Dataset without a mesh study."""
        bias = stored.get("bias") or {}
        return cls(
            status=stored["verdict"],
            resolution=stored.get("resolution"),
            tolerance=stored.get("tolerance", math.nan),
            formula=stored.get("formula", ""),
            summary=stored.get("summary", ""),
            campaign_range=tuple(stored["own_range"]) if stored.get("own_range") else None,
            evaluated_range=tuple(stored["judged_range"]) if stored.get("judged_range") else None,
            peak_bias=bias.get("peak"),
            impulse_bias=bias.get("impulse"),
            resolutions=tuple(
                ResolutionResult(**{attribute: result[key] for key, attribute in _RESOLUTION_KEYS.items()})
                for result in stored.get("resolutions", ())
            ),
            table=stored.get("table", {}),
        )
