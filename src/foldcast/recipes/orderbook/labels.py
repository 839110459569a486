"""Which way the mid-price moves: as the files give it, or derived within each session."""

import numpy as np

from foldcast.recipes.orderbook.layout import DOWN, FLAT, UP

_SAME_DEFINITION = 0.99
"""Given labels that agree with derived ones this often are taken to be defined alike."""


def directions(mid: np.ndarray, session: np.ndarray, horizon: int, threshold: float) -> np.ndarray:
    """The class of the move to `horizon` rows later. NaN past the session's end, or without a price."""
    move = np.full(len(mid), np.nan)
    move[:-horizon] = np.where(
        session[horizon:] == session[:-horizon], mid[horizon:] - mid[:-horizon], np.nan
    )
    return np.select([move < -threshold, move > threshold, ~np.isnan(move)], [DOWN, UP, FLAT], np.nan)


def reconciled(
    name: str, given: np.ndarray, derived: np.ndarray, session: np.ndarray
) -> tuple[np.ndarray, str]:
    """The labels to use, and a sentence on where they came from.

    Given labels always stand. Sessions without any get derived ones, unless that would mix two definitions.
    """
    labelled = ~np.isnan(given)
    if not labelled.any():
        return derived, f"{name} is derived from the mid-price."
    both = labelled & ~np.isnan(derived)
    agreement = np.mean(given[both] == derived[both]) if both.any() else np.nan
    note = f"{name} is used as given"
    if both.any():
        differing = np.count_nonzero(given[both] != derived[both])
        note += f"; {differing:,} of the {both.sum():,} that can be checked differ from the mid-price's move"
    bare = np.bincount(session, labelled) == 0
    if not bare.any():
        return given, f"{note}."
    if agreement >= _SAME_DEFINITION:
        return np.where(
            bare[session], derived, given
        ), f"{note}. Sessions where it is derived: {bare.sum():,}."
    return (
        given,
        f"{note}. Sessions left unlabelled, as options.thresholds does not reproduce it: {bare.sum():,}.",
    )
