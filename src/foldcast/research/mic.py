"""The maximal information coefficient, by the approximation of Reshef and others (Science, 2011)."""

import numpy as np
from scipy.special import xlogy

_CLUMPS_PER_COLUMN = 5


def mic(x: np.ndarray, y: np.ndarray, exponent: float = 0.6) -> float:
    """The most mutual information of any grid with at most n ** exponent cells, as a share of its limit.

    It is 1 for any noiseless function, and falls towards 0 for independence, slowly, as n grows.
    """
    cells = max(4, int(len(x) ** exponent))
    x, y = (np.unique(values, return_inverse=True)[1] for values in (x, y))
    if len(x) < 4 or not (x.any() and y.any()):
        return 0.0
    return min(1.0, max(_best_grid(x, y, cells), _best_grid(y, x, cells)))


def best_information(counts: np.ndarray, most: int) -> np.ndarray:
    """The most mutual information, in nats, of (clumps, rows) `counts` joined into 2, 3 … `most` columns."""
    below = np.vstack([np.zeros(counts.shape[1], dtype=np.intp), counts.cumsum(axis=0)])
    total = below[-1].sum()
    n_log_n = xlogy(np.arange(total + 1), np.arange(total + 1))
    # cost[s, t] is the size times the entropy of the column that holds clumps s up to t.
    within = np.abs(below[None] - below[:, None])
    cost = n_log_n[within.sum(axis=2)] - n_log_n[within].sum(axis=2)
    cost[np.tril_indices(len(cost), -1)] = np.inf
    least, information = cost[0], np.empty(most - 1)
    for columns in range(most - 1):
        least = (least[:, None] + cost).min(axis=0)
        information[columns] = (cost[0, -1] - least[-1]) / total
    return information


def _best_grid(x: np.ndarray, y: np.ndarray, cells: int) -> float:
    """Rows hold equal shares of `y`, and the columns' edges on `x` are the best for them. Both are ranks."""
    best = 0.0
    places = _places(x), _places(y)
    for rows in range(2, min(cells // 2, int(y.max()) + 1) + 1):
        most = cells // rows
        clump, row = _parts(places[0], _CLUMPS_PER_COLUMN * most)[x], _parts(places[1], rows)[y]
        counts = np.bincount(clump * rows + row, minlength=(clump.max() + 1) * rows).reshape(-1, rows)
        limit = np.log(np.minimum(np.arange(2, most + 1), rows))
        best = max(best, float((best_information(counts, most) / limit).max()))
    return best


def _places(rank: np.ndarray) -> np.ndarray:
    """The middle of each distinct value among the sorted points, from 0 to 1."""
    sizes = np.bincount(rank)
    return (sizes.cumsum() - sizes / 2) / len(rank)


def _parts(places: np.ndarray, count: int) -> np.ndarray:
    """Each distinct value's part, of at most `count` nearly equal ones."""
    return np.arange(len(places)) if len(places) <= count else (places * count).astype(np.intp)
