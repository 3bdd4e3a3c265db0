"""Array types and the few grouping helpers that numpy lacks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


def has_value(values: Floats) -> Bools:
    """Which columns of (variables, columns) hold anything but NaN."""
    return np.asarray((values == values).any(axis=0))


def any_from(flags: Bools, firsts: Ints) -> Bools:
    """For each row, whether any is set from each of these columns up to the next."""
    if flags.all():
        return np.ones((len(flags), len(firsts)), bool)
    return np.logical_or.reduceat(flags, firsts, axis=1)


def run_starts(*columns: NDArray[Any]) -> Ints:
    """Where each run of equal rows begins.

    >>> run_starts(np.array([7, 7, 7, 9]), np.array([1, 1, 2, 2])).tolist()
    [0, 2, 3]
    """
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(starts)


def distinct(numbers: Ints) -> Ints:
    """The distinct numbers, sorted. `np.unique` hashes first, which is ten times slower if few repeat."""
    numbers = np.sort(numbers)
    return numbers[run_starts(numbers)]


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """The integers of several ranges, concatenated.

    >>> ranges(np.array([10, 20]), np.array([3, 2])).tolist()
    [10, 11, 12, 20, 21]
    """
    shifts: Ints = np.repeat(starts - (sizes.cumsum() - sizes), sizes)
    return shifts + np.arange(len(shifts))


def stable_order(keys: Ints) -> Ints:
    """A stable argsort. It packs each row's index into its key, since `sort` is many times faster."""
    bits = len(keys).bit_length()
    # numpy's own sort is quick for 16-bit keys, and is needed for keys that leave no room for the index.
    if keys.itemsize <= 2 or not len(keys) or (int(keys.max()) - int(lowest := keys.min())) >> (63 - bits):
        return keys.argsort(kind="stable")
    packed: Ints = (keys - lowest).astype(np.int64, copy=False) << bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def is_in(keys: Ints, sorted_keys: Ints) -> Bools:
    if not len(sorted_keys):
        return np.zeros(len(keys), bool)
    found: Bools = sorted_keys.take(sorted_keys.searchsorted(keys), mode="clip") == keys
    return found


def last_values(group: Ints, values: Floats, size: int) -> Floats:
    """The last value that each group has of each variable, shaped (variables, size); else NaN."""
    last = np.full((len(values), size), -1)
    for found, row in zip(last, values, strict=True):
        present = np.flatnonzero(row == row)
        np.maximum.at(found, group[present], present)
    return np.take_along_axis(np.pad(values, ((0, 0), (0, 1)), constant_values=np.nan), last, axis=1)


def groups(labels: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct label with its rows, in their original order.

    >>> [(label, rows.tolist()) for label, rows in groups(np.array([5, 2, 5]))]
    [(2, [1]), (5, [0, 2])]
    """
    if not len(labels):
        return
    if labels.min() == labels.max():
        yield int(labels[0]), np.arange(len(labels))
        return
    order = stable_order(labels)
    for rows in np.split(order, run_starts(labels[order])[1:]):
        yield int(labels[rows[0]]), rows


def narrow(numbers: Ints) -> NDArray[Any]:
    """The same numbers in the smallest type that holds them. Widen them before any arithmetic."""
    if numbers.min(initial=0) >= 0 and (largest := numbers.max(initial=0)) < 1 << 32:
        return numbers.astype(np.min_scalar_type(largest), copy=False)
    return numbers
