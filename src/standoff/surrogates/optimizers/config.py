"""The configuration and the failure of variational training, importable without JAX."""

from dataclasses import dataclass
from typing import Literal

from standoff.errors import StandoffError
from standoff.surrogates.components.dense import Activation, Likelihood


class DivergenceError(StandoffError):
    """Training produced non-finite weights."""


@dataclass(frozen=True)
class TrainingConfig:
    """The static arguments of the compiled training step. Equal configs share one compilation."""

    layer_count: int
    unit_count: int
    activation: Activation
    likelihood: Likelihood
    heteroscedastic: bool
    optimizer: Literal["adam", "soap"]
    batch_size: int
    weight_decay: float = 0.0
