"""Lets a command outlive the `foldcast serve` that it began on.

A run cannot change its server's address. So when serve stops, the command starts an embedded server on
the same port and database, and gives the port back when serve returns.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import Timeout

from foldcast.errors import FoldcastError
from foldcast.files import lock
from foldcast.server import process, state

_LOOK_SECONDS = 0.5


@contextmanager
def reserved(port: int) -> Iterator[None]:
    """For serve: wait until any stand-in has left the port, and keep the others away."""
    with lock(state.folder() / f"port-{port}.lock"):
        with suppress(Timeout), lock(state.folder() / f"stand-in-{port}.lock").acquire(timeout=30):
            pass
        yield


@contextmanager
def standing_by(port: int) -> Iterator[None]:
    """For a command: keep a server on the port for as long as the block lasts."""
    done = threading.Event()

    def wanted() -> bool:
        return not done.wait(_LOOK_SECONDS) and not state.held(f"port-{port}.lock")

    def watch() -> None:
        while not done.is_set():
            if wanted():
                # Another command may be standing in already. This one's turn comes when that one ends.
                with (
                    suppress(Timeout, FoldcastError),
                    lock(state.folder() / f"stand-in-{port}.lock").acquire(blocking=False),
                    process.started("embedded", port) as server,
                ):
                    server.port()
                    while wanted():
                        pass

    watcher = threading.Thread(target=watch, name="stand-in", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
