"""Block coordinates packed into sortable integers, and the tables that are built from sorted keys."""

import numpy as np

from standoff.solvers.builtin.backends.cpu import compile_host_function
from standoff.solvers.builtin.backends.layout import BLOCK_WIDTH, Array

_BITS = 21
MAX_COORDINATE = 1 << (_BITS - 1)


@compile_host_function
def encode_key(i: int, j: int, k: int) -> int:
    return (i + MAX_COORDINATE) << 2 * _BITS | (j + MAX_COORDINATE) << _BITS | (k + MAX_COORDINATE)


@compile_host_function
def decode_key(key: int) -> tuple[int, int, int]:
    mask = (1 << _BITS) - 1
    return (
        (key >> 2 * _BITS) - MAX_COORDINATE,
        (key >> _BITS & mask) - MAX_COORDINATE,
        (key & mask) - MAX_COORDINATE,
    )


def encode_keys(coordinates: Array) -> Array:
    return encode_key.py_func(*coordinates.astype(np.int64).T)


def decode_keys(keys: Array) -> Array:
    return np.column_stack(decode_key.py_func(keys))


@compile_host_function
def find_key(sorted_keys: Array, key: int) -> int:
    """Return the index of `key`, or -1."""
    low, high = 0, len(sorted_keys)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if sorted_keys[middle] < key else (low, middle)
    return low if low < len(sorted_keys) and sorted_keys[low] == key else -1


@compile_host_function
def look_up_values(sorted_keys: Array, values: Array, keys: Array) -> Array:
    """Return the value of each of the flat `keys`, or -1 where it is absent."""
    result = np.empty(len(keys), np.int32)
    for n in range(len(keys)):
        index = find_key(sorted_keys, keys[n])
        result[n] = values[index] if index >= 0 else -1
    return result


@compile_host_function
def get_parent_keys(keys: Array, dimension_count: int, mirror_j: bool, mirror_k: bool) -> Array:
    """Return the 2 x 2 x 2 coarse blocks nearest each block, flattened; -1 for those behind a mirror."""
    parents = np.empty(8 * len(keys), np.int64)
    for n in range(len(keys)):
        i, j, k = decode_key(keys[n])
        for corner in range(8):
            a = ((i - 1) >> 1) + (corner >> 2) if dimension_count == 3 else i
            b = ((j - 1) >> 1) + (corner >> 1 & 1)
            c = ((k - 1) >> 1) + (corner & 1) if dimension_count >= 2 else k
            parents[8 * n + corner] = (
                -1 if (mirror_j and b < 0) or (mirror_k and c < 0) else encode_key(a, b, c)
            )
    return parents


def build_runs(coordinates: Array, axis: int) -> tuple[Array, Array]:
    """Return the order that puts consecutive blocks along `axis` together, and its run table."""
    keys = encode_keys(coordinates[:, [other for other in range(3) if other != axis] + [axis]])
    order = np.argsort(keys, kind="stable")
    first_rows = np.flatnonzero(np.diff(keys[order], prepend=-2) != 1)
    runs = np.zeros((len(first_rows) + 1, 2), np.int32)
    runs[:-1, 0], runs[-1, 0] = first_rows, len(order)
    runs[:-1, 1] = coordinates[order[first_rows], axis] * BLOCK_WIDTH
    return order, runs
