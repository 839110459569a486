"""A flag that ends running fits. No signal or timeout interrupts a booster, so each polls it every round."""

import threading

from foldcast.errors import FoldcastError

STOP = threading.Event()


def raise_if_stopped() -> None:
    """Call after a fit, so that one cut short is never taken for a finished one."""
    if STOP.is_set():
        raise FoldcastError("The run was stopped. Run it again to carry on from the finished fits.")
