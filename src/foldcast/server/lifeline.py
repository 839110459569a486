"""Ties a child process to its parent, so that not even SIGKILL leaves an orphan.

The parent holds the only writing end of the child's standard input. It writes to ask the child to
stop, and the operating system closes it when the parent dies.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO


def watch(stop: Callable[[], object], grace: float) -> None:
    """In the child: call `stop` when the line is cut, and end the process `grace` seconds later."""

    def wait() -> None:
        os.read(0, 1)
        try:
            stop()
            time.sleep(grace)
        finally:
            os._exit(1)

    threading.Thread(target=wait, name="lifeline", daemon=True).start()


def cut(line: IO[bytes] | None) -> None:
    """In the parent: ask the child to stop."""
    if line is not None and not line.closed:
        with suppress(OSError), line:
            line.write(b"\n")
