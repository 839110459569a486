"""Runs whole processes, and takes their time and memory."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import psutil

ROOT = Path(__file__).parents[1]
_SAMPLE_SECONDS = 0.05
_SAMPLES_PER_SEARCH = 10


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float
    """The most resident memory of a process and its descendants together. A shared page counts in each."""
    output: str = ""

    def then(self, later: Measured) -> Measured:
        return Measured(self.seconds + later.seconds, max(self.peak_gb, later.peak_gb), later.output)

    def json(self) -> Any:
        return json.loads(self.output)

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_gb:.2f} GB"


def measure(command: Sequence[object]) -> Measured:
    """A command that fails ends the benchmark, with its last words."""
    words = [str(word) for word in command]
    over, sizes = threading.Event(), [0]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        with subprocess.Popen(words, stdout=output, stderr=errors, cwd=ROOT) as process:
            watcher = threading.Thread(target=_watch, args=(psutil.Process(process.pid), over, sizes))
            watcher.start()
            try:
                process.wait()
                seconds = time.perf_counter() - started
            finally:
                over.set()
                watcher.join()
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise click.ClickException(
                f"{' '.join(words)} ended with status {process.returncode}:\n{errors.read()[-3000:]}"
            )
        return Measured(seconds, max(sizes) / 1e9, output.read())


def foldcast(*arguments: object) -> Measured:
    return measure([sys.executable, "-m", "foldcast", *arguments])


def module(name: str, *arguments: object, python: object = sys.executable) -> Measured:
    return measure([python, "-m", f"benchmarks.{name}", *arguments])


def isolate(home: Path) -> None:
    """Keep this process and its children away from the user's own jobs and Prefect server."""
    os.environ.update(FOLDCAST_HOME=str(home), PREFECT_API_URL="")


def _watch(root: psutil.Process, over: threading.Event, sizes: list[int]) -> None:
    tree = [root]
    while not over.wait(_SAMPLE_SECONDS):
        if len(sizes) % _SAMPLES_PER_SEARCH == 0:  # finding children costs far more than a sample
            with suppress(psutil.Error):
                tree = [root, *root.children(recursive=True)]
        size = 0
        for process in tree:
            with suppress(psutil.Error):
                size += process.memory_info().rss
        sizes.append(size)
