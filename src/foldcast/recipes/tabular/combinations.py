"""Finds the combinations of categories that say something which their columns alone do not.

A combination is worth encoding if rows that share it also share what the single columns leave unexplained.
The search widens the best combinations by one column at a time, so its cost has a fixed bound.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

Key = tuple[int, ...]
"""The positions of a combination's columns."""

_SAMPLE_ROWS = 30_000
_MOST_COLUMNS = 24
_WIDEST = 11
_BEAM = 12
_EVIDENCE = 4.0
"""In standard errors."""
_SMOOTHING = 5.0


def level_hashes(x: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(columns, rows): 64 well-mixed bits for each cell. A missing value is a level of its own."""
    bits = np.nan_to_num(x[:, columns].T, nan=-1).astype(np.int64, order="C")
    bits += np.arange(1, len(columns) + 1)[:, None] << 32
    return pd.util.hash_array(bits.ravel()).reshape(bits.shape)


def combined(hashes: np.ndarray, key: Iterable[int]) -> np.ndarray:
    return hashes[list(key)].sum(axis=0, dtype=np.uint64)


def choose(hashes: np.ndarray, outcomes: np.ndarray, budget: int, seed: int) -> list[Key]:
    """At most `budget` combinations, best first. `outcomes` is (outcomes, rows)."""
    if not budget or len(hashes) < 2:
        return []
    rows = np.random.default_rng(seed).permutation(hashes.shape[1])[:_SAMPLE_ROWS]
    hashes, outcomes = hashes[:, rows], outcomes[:, rows]
    centred = outcomes - outcomes.mean(axis=1, keepdims=True)
    singles = [pd.factorize(own)[0] for own in hashes]
    residual = _unexplained(singles, centred)

    # Levels are numbered as they first appear, so two keys that group the rows alike have equal numbers.
    first = {hash(level.tobytes()): at for at, level in reversed(list(enumerate(singles)))}
    columns = sorted(first.values(), key=lambda at: -_evidence(singles[at], centred))[:_MOST_COLUMNS]
    groupings, evidence = set(first), {}
    beam: list[Key] = [(at,) for at in columns]
    for _ in range(_WIDEST - 1):
        wider = {}
        for key in sorted({tuple(sorted({*key, at})) for key in beam for at in columns if at not in key}):
            level = pd.factorize(combined(hashes, key))[0]
            if (grouping := hash(level.tobytes())) not in groupings:
                groupings.add(grouping)
                wider[key] = _evidence(level, residual)
        beam = _best(wider, _BEAM)
        evidence |= wider
    return _best(evidence, budget)


def _best(evidence: dict[Key, float], most: int) -> list[Key]:
    return sorted((key for key in evidence if evidence[key] > _EVIDENCE), key=lambda key: -evidence[key])[
        :most
    ]


def _unexplained(singles: list[np.ndarray], centred: np.ndarray) -> np.ndarray:
    """What is left of each outcome after a linear fit on the single columns' means over the other rows."""
    residual = np.empty_like(centred)
    for number, own in enumerate(centred):
        left = own.copy()
        effects = [np.zeros(level.max() + 1) for level in singles]
        for _ in range(5):
            for level, effect in zip(singles, effects, strict=True):
                left += effect[level]
                effect[:] = np.bincount(level, left) / (np.bincount(level) + 20)
                left -= effect[level]
        residual[number] = left
    return residual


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
