"""The Gaussian kernel basis, in NumPy alone."""

import numpy as np


def build_kernel_basis(X: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Return a column of ones, then exp(-|(x - centre) / widths|^2 / 2) for each centre."""
    points, centres = X / widths, centres / widths
    exponent = np.zeros((len(points), len(centres) + 1))
    kernels = exponent[:, 1:]
    np.matmul(points, centres.T, out=kernels)
    kernels -= 0.5 * np.square(points).sum(axis=1)[:, None]
    kernels -= 0.5 * np.square(centres).sum(axis=1)
    # The floor avoids subnormal products, which are many times slower.
    return np.exp(np.clip(exponent, -100, 0, out=exponent), out=exponent)
