"""How many cores there are, and sharing work among them."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

MANY_ROWS = 500_000
"""From here on, copying a frame's columns side by side is worth the threads."""


def usable_cores(most: int | None = None) -> int:
    """Cores that this process may really use, given its affinity and its container's CPU limit."""
    from joblib import cpu_count

    return int(min(cpu_count(), most or cpu_count()))


def side_by_side[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], cores: int | None
) -> list[Result]:
    """The results in order, from at most `cores` threads. For work that releases the GIL."""
    if cores == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(usable_cores(cores)) as pool:
        return list(pool.map(work, items))
