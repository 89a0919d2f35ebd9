"""The extent and the levels of one hierarchy."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from standoff.solvers.builtin.backends.layout import BLOCK_WIDTH
from standoff.solvers.builtin.planning.frames import Floats, Frame

_BASE_BLOCKS_ACROSS = 3


@dataclass(frozen=True, eq=False)
class Domain:
    """The base level has `block_counts` blocks from `first_block`. Waves leave through its boundary."""

    frame: Frame
    base_cell_size: float
    level_count: int
    first_block: NDArray[np.int64]
    block_counts: NDArray[np.int64]

    @classmethod
    def enclose_box(cls, frame: Frame, low: Floats, high: Floats, finest_cell_size: float) -> Self:
        """Return a domain with enough levels that a few base blocks span a box in grid coordinates."""
        low, high = np.where(frame.mirrors, 0, low) * frame.axis_mask, high * frame.axis_mask
        width = (high - low).max() / _BASE_BLOCKS_ACROSS / BLOCK_WIDTH
        level_count = 1 + max(1, math.ceil(math.log2(width / finest_cell_size) - 1e-6))
        block_width = BLOCK_WIDTH * finest_cell_size * 2 ** (level_count - 1)
        # Half a block more, so that the next level can cover the whole box.
        margin = 0.5 * frame.axis_mask
        first = np.where(frame.mirrors, 0, np.floor(low / block_width - margin)).astype(np.int64)
        counts = np.maximum(np.ceil(high / block_width + margin).astype(np.int64) - first, 1)
        return cls(frame, block_width / BLOCK_WIDTH, level_count, first, counts)
