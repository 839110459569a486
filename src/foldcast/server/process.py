"""Starts and stops the server's process."""

import contextvars
import gc
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import psutil

from foldcast.errors import FoldcastError
from foldcast.server import lifeline, state

Kind = Literal["embedded", "full", "reports"]
_LOG_BYTES = 5_000_000


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    line: IO[bytes]
    answer: IO[bytes]
    log: Path

    def port(self) -> int:
        """Wait until the server is ready. Call it once."""
        answer = self.answer.readline().decode().strip()
        if not answer.isdigit():
            raise FoldcastError(answer or f"The server stopped while starting. {self.log} says why.")
        return int(answer)

    def alive(self) -> bool:
        return self.process.is_running() and self.process.status() != psutil.STATUS_ZOMBIE


@contextmanager
def started(kind: Kind, port: int = 0, fork: bool = False) -> Iterator[Server]:
    """Start a server without waiting for it. On exit it writes what it holds, and ends.

    `fork` lets it share this process's imports where that is safe. Pass it only if nothing has used
    Prefect yet.
    """
    log = state.folder() / "server.log"
    if log.exists() and log.stat().st_size > _LOG_BYTES:
        log.replace(log.with_suffix(".old.log"))
    with log.open("ab") as errors:
        start = _forked if fork and _single_threaded() else _spawned
        server = start(kind, port, errors, log)
    try:
        yield server
    finally:
        lifeline.cut(server.line)
        # The pipe closes when the process ends, which its lifeline guarantees.
        with server.answer:
            server.answer.read()
        with suppress(psutil.Error):
            server.process.wait(3)


def python(module: str, *arguments: object) -> list[str]:
    """The command that runs a module without the working directory on its path."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def _spawned(kind: Kind, port: int, errors: IO[bytes], log: Path) -> Server:
    # A session of its own keeps Ctrl-C away, so that the server can still record the interrupted run.
    child = psutil.Popen(
        python("foldcast.server.app", kind, port),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors,
        start_new_session=True,
    )
    return Server(child, child.stdin, child.stdout, log)


def _single_threaded() -> bool:
    return sys.platform == "linux" and psutil.Process().num_threads() == 1


def _forked(kind: Kind, port: int, errors: IO[bytes], log: Path) -> Server:
    listen, line = os.pipe()
    answer, speak = os.pipe()
    if pid := os.fork():
        os.close(listen)
        os.close(speak)
        return Server(psutil.Process(pid), os.fdopen(line, "wb"), os.fdopen(answer, "rb"), log)
    try:
        # The parent's objects must never be collected here: their descriptors are closed and reused.
        gc.freeze()
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        for number, descriptor in enumerate([listen, speak, errors.fileno()]):
            os.dup2(descriptor, number)
        os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)  # noqa: PTH208
        from foldcast.server.app import main

        contextvars.Context().run(main, kind, port)
    finally:
        os._exit(1)
