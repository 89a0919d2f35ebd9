"""Elementwise operations on scalars. A SIMD back end substitutes its vector instructions for them."""

import math
from typing import Any

Real = Any  # one float32, or one per SIMD lane
Mask = Any  # the result of comparing two of them


def where(mask: Mask, if_true: Real, if_false: Real) -> Real:
    return if_true if mask else if_false


def minimum(first: Real, second: Real) -> Real:
    return min(first, second)


def maximum(first: Real, second: Real) -> Real:
    return max(first, second)


def absolute(value: Real) -> Real:
    return abs(value)


def sqrt(value: Real) -> Real:
    return math.sqrt(value)


def broadcast(value: float) -> Real:
    return value


def any_lane(mask: Mask) -> bool:
    return mask
