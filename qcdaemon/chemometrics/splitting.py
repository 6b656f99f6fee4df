"""Splits, folds and permutations. All go by group, so that replicates are never on both sides."""

import math

import numpy as np

from qcdaemon.records.spectra import Array, Indices, Mask

MAX_LEAVE_ONE_OUT = 300


def kennard_stone(x: Array, count: int) -> list[int]:
    """The two rows farthest apart, then again and again the row farthest from those chosen."""
    centred = x - x.mean(axis=0)
    gram = centred @ centred.T
    distances = np.diag(gram)[:, None] + np.diag(gram) - 2 * gram
    np.fill_diagonal(distances, -np.inf)
    chosen = [int(row) for row in np.unravel_index(distances.argmax(), distances.shape)]
    nearest = distances[chosen].min(axis=0)
    while len(chosen) < count:
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return chosen


def group_means(values: Array, groups: Indices) -> Array:
    """Groups are numbered from 0 without gaps, here and below."""
    sums = np.zeros((groups.max() + 1, *values.shape[1:]))
    np.add.at(sums, groups, values)
    return (sums.T / np.bincount(groups)).T


def k_folds(groups: Indices, y: Array, count: int) -> Mask:
    """Training masks (f, n). Each fold holds out groups from across the range of y."""
    order = np.argsort(group_means(y, groups), kind="stable")
    count = min(count, len(order))
    rng = np.random.default_rng(0)
    fold = np.empty(len(order), dtype=np.intp)
    fold[order] = np.concatenate([rng.permutation(count) for _ in range(0, len(order), count)])[: len(order)]
    return fold[groups] != np.arange(count)[:, None]


def leave_one_out(groups: Indices, y: Array) -> Mask:
    """One group at a time, or ten folds when there are very many."""
    count = int(groups.max()) + 1
    return k_folds(groups, y, count if count <= MAX_LEAVE_ONE_OUT else 10)


def permuted_rows(groups: Indices, count: int) -> Indices:
    """For each of `count` shuffles, the row whose response each row takes: that of another group's first row."""
    first_rows = np.unique(groups, return_index=True)[1]
    rng = np.random.default_rng(1)
    return np.array([rng.permutation(first_rows)[groups] for _ in range(count)])


def spaced(rows: Array, most: int) -> Array:
    """At most so many of the rows, at even steps."""
    return rows[:: math.ceil(len(rows) / most)]
