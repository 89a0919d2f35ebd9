"""The base class of both Bayesian network families."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from standoff.surrogates.components.dense import Activation, Layers
from standoff.surrogates.folds import Indices
from standoff.surrogates.optimizers.config import TrainingConfig
from standoff.surrogates.protocol import Array, Surrogate


@dataclass(eq=False, kw_only=True)
class VariationalNetwork(Surrogate):
    """A mean-field variational network.

    `steps=None` derives the step count from the row count. `loss_weights` has one weight for each output.
    """

    multi_output = True
    stored_keys: ClassVar[tuple[str, ...]] = (
        "layers",
        "units",
        "activation",
        "learning_rate",
        "steps",
        "emphasis",
    )

    layers: int
    units: int
    activation: Activation
    learning_rate: float
    steps: int | None = None
    loss_weights: list[float] | None = None

    def fit_with_loss_curves(
        self,
        X: Array,
        y: Array,
        groups: Indices,
        X_test: Array,
        y_test: Array,
        calibration_group_count: int | None = None,
    ) -> dict[str, Array]:
        """Fit, and return the training and test loss by step. The test rows do not affect the fit."""
        self._test_data = X_test, np.log(y_test) if self.log_target else y_test
        try:
            self.fit(X, y, groups, calibration_group_count)
        finally:
            del self._test_data
        return self._loss_curves

    def _fit_posterior(
        self, config: TrainingConfig, X: Array, y: Array, *, member: int = 0, **options: Any
    ) -> tuple[Layers, Layers]:
        """Return the posterior mean and standard deviation of every weight."""
        from standoff.surrogates.optimizers.variational import fit_posterior

        test_data = None
        if member == 0 and hasattr(self, "_test_data"):
            test_data = (
                self.input_scaler_.scale_columns(self._test_data[0]),
                self.target_scaler_.scale_columns(self._test_data[1].reshape(-1, y.shape[1])),
            )
        options |= {"learning_rate": self.learning_rate, "loss_weights": self.loss_weights}
        mean, std, curves = fit_posterior(
            config, X, y, seed=(self.seed, member), test_data=test_data, **options
        )
        if test_data is not None:
            self._loss_curves = curves
        return mean, std
