"""How strongly one feature goes with the target, by four measures."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from foldcast.research.mic import mic

INFORMATION_ROWS, MIC_ROWS = 2_000, 500
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Dependence:
    """NaN where the feature is constant or nearly always missing."""

    pearson: float = np.nan
    spearman: float = np.nan
    information: float = np.nan
    """Mutual information in nats, by nearest neighbours."""
    mic: float = np.nan


def dependence(x: np.ndarray, y: np.ndarray, classes: bool) -> Dependence:
    """Rows must be in random order: the two slow measures read only the first of them."""
    known = ~np.isnan(x)
    x, y = x[known].astype(np.float64), y[known].astype(np.float64)
    if len(x) < _FEWEST_ROWS or not np.ptp(x) or not np.ptp(y):
        return Dependence()
    ranks = rankdata(x), rankdata(y)
    # Ranks leave mutual information as it is, and spare the estimate the trouble of heavy tails.
    some = slice(INFORMATION_ROWS)
    estimate = mutual_info_classif if classes else mutual_info_regression
    information = estimate(ranks[0][some, None], y[some] if classes else ranks[1][some], random_state=0)
    return Dependence(
        pearson=float(np.corrcoef(x, y)[0, 1]),
        spearman=float(np.corrcoef(*ranks)[0, 1]),
        information=float(information[0]),
        mic=mic(x[:MIC_ROWS], y[:MIC_ROWS]),
    )


def by_chance(y: np.ndarray, classes: bool, draws: int = 19) -> Dependence:
    """The largest size of each measure among features of pure noise. One more passes it once in twenty."""
    # Not seed 0, whose numbers simulated data may well be made of.
    noise = np.random.default_rng([draws, len(y)]).random((draws, len(y)))
    found = [list(vars(dependence(x, y, classes)).values()) for x in noise]
    return Dependence(*np.abs(found).max(axis=0).tolist())
