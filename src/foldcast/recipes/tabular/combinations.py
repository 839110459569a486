"""Finds the combinations of categories that say something which their columns alone do not.

A combination is worth encoding if rows that share it also share what is still unexplained. The search starts
from all pairs. Each one that it chooses explains a little of the target, which counts against its near
copies, and brings in the combinations that are one column wider.
"""

from collections.abc import Iterable
from heapq import heappop, heappush

import numpy as np
import pandas as pd
from xxhash import xxh3_64_digest

Key = tuple[int, ...]
"""The positions of a combination's columns."""

_SAMPLE_ROWS = 30_000
"""Few enough to number their levels in 16 bits."""
_MOST_COLUMNS = 24
_FEWEST_LEVELS = 20
"""Trees do better with the codes of fewer levels than with their means, which are noisy out of fold."""
_WELL_FILLED = 20
"""Rows to a level, from which one leaf can hold a level alone."""
_STEP = 0.1
_SINGLE_EVIDENCE, _EVIDENCE = 2.0, 3.0
"""In standard errors. Combinations need more, as there are more of them."""
_RICH, _WEAK_EVIDENCE = 10, 1.0
"""A table with this many clear combinations has faint ones too. If it is sparse, trees cannot find those."""
_SMOOTHING = 5.0
_SINGLE_SMOOTHING = 1000.0
"""So large that a rare level's effect is left for the combinations that sharpen it."""


def level_hashes(x: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(columns, rows): 64 well-mixed bits for each cell. A missing value is a level of its own."""
    bits = np.nan_to_num(x[:, columns].T, nan=-1).astype(np.int64, order="C")
    bits += np.arange(1, len(columns) + 1)[:, None] << 32
    return pd.util.hash_array(bits.ravel()).reshape(bits.shape)


def combined(hashes: np.ndarray, key: Iterable[int]) -> np.ndarray:
    return hashes[list(key)].sum(axis=0, dtype=np.uint64)


def choose(hashes: np.ndarray, outcomes: np.ndarray, budget: int, seed: int, sparse: bool) -> list[Key]:
    """Single columns worth encoding, then at most `budget` combinations."""
    rows = np.random.default_rng(seed).permutation(hashes.shape[1])[:_SAMPLE_ROWS]
    hashes, residual = hashes[:, rows], outcomes[:, rows] - outcomes[:, rows].mean(axis=1, keepdims=True)
    # Levels are numbered as they first appear, so two keys that group the rows alike have equal numbers.
    groupings: set[bytes] = set()
    levels: dict[Key, np.ndarray] = {}

    def is_new(key: Key) -> bool:
        if key in levels:
            return False
        level = pd.factorize(combined(hashes, key))[0].astype(np.uint16)
        if (grouping := xxh3_64_digest(level.data)) in groupings:
            return False
        groupings.add(grouping)
        levels[key] = level
        return True

    columns = [at for at in range(len(hashes)) if is_new((at,))]
    alone = {at: _evidence(levels[at,], residual) for at in columns}

    def has_many(key: Key) -> bool:
        return levels[key].max() + 1 >= _FEWEST_LEVELS

    singles: list[Key] = [(at,) for at in columns if alone[at] > _SINGLE_EVIDENCE and has_many((at,))]
    if not budget:
        return singles
    columns.sort(key=lambda at: -alone[at])
    for at in columns * 3:
        _explain(residual, levels[at,], 1.0, _SINGLE_SMOOTHING if has_many((at,)) else _SMOOTHING)
    del columns[_MOST_COLUMNS:]
    waiting: list[tuple[float, Key]] = []

    def widen(key: Key) -> None:
        for wider in (tuple(sorted({*key, at})) for at in columns):
            if is_new(wider):
                heappush(waiting, (-_evidence(levels[wider], residual), wider))

    for at in columns:
        widen((at,))
    chosen: list[Key] = []
    needed = _EVIDENCE
    while waiting and len(chosen) < budget and -waiting[0][0] > needed:
        # Evidence shrinks as others are chosen, so only the leader's is brought up to date.
        key = heappop(waiting)[1]
        evidence = _evidence(levels[key], residual)
        if waiting and evidence < -waiting[0][0]:
            heappush(waiting, (-evidence, key))
        elif evidence > needed:
            chosen.append(key)
            _explain(residual, levels[key], _STEP, _SMOOTHING)
            widen(key)
            needed = _WEAK_EVIDENCE if sparse and len(chosen) >= _RICH else _EVIDENCE

    def trees_find(key: Key) -> bool:
        """Few-level codes are enough for well-filled levels, if one member leads most of the way to them."""
        if any(has_many((at,)) for at in key) or len(rows) < _WELL_FILLED * (int(levels[key].max()) + 1):
            return False
        *members, whole = (_explained(levels[own], outcomes[:, rows]) for own in (*zip(key), key))
        return 2 * max(members) > whole

    return singles + [key for key in chosen if has_many(key) and not trees_find(key)]


def _explained(level: np.ndarray, outcomes: np.ndarray) -> float:
    """The variance between levels, beyond that of chance."""
    size = np.bincount(level)
    within = sum(np.sum((own - (np.bincount(level, own) / size)[level]) ** 2) for own in outcomes)
    return float(outcomes.var(axis=1).sum() - within / (len(level) - len(size)))


def _explain(residual: np.ndarray, level: np.ndarray, step: float, smoothing: float) -> None:
    """Take a share of each level's smoothed mean out of `residual`, in place."""
    for own in residual:
        own -= step * (np.bincount(level, own) / (np.bincount(level) + smoothing))[level]


def _evidence(level: np.ndarray, residual: np.ndarray) -> float:
    """How far the residuals of different rows of one level agree, in standard errors of that by chance."""
    weight = 1 / (np.bincount(level) + _SMOOTHING)
    agreement = variance = 0.0
    for own in residual:
        square = own * own
        squares = np.bincount(level, square)
        agreement += weight @ (np.bincount(level, own) ** 2 - squares)
        variance += 2 * weight**2 @ (squares**2 - np.bincount(level, square * square))
    return agreement / np.sqrt(variance) if variance > 0 else 0.0
