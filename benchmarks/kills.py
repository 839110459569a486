"""Kills foldcast at random moments, and checks after each that nothing is lost.

Before a command is killed it runs undisturbed on a copy of the store. That gives the result to expect, and
the span of time and of file operations from which the moment is drawn.
"""

import itertools
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import click
import pandas as pd
import psutil

import foldcast
from benchmarks.cases import folder_option, forget, write_job
from benchmarks.soundness import check, check_ledger, check_store, ledger_rows, served
from foldcast.files import PARTIAL, remove
from foldcast.recipes.crypto.simulate import simulate_bars
from foldcast.server.tracking import tracking
from foldcast.store import Store

NAME = "kills"
COMMANDS = ("retrain", "predict", "promote", "retrain", "predict", "rollback", "retrain")
_ASSETS, _FIRST_STEPS, _NEW_STEPS = 4, 2_000, 30
_WRITES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir"}


@dataclass(frozen=True)
class Run:
    seconds: float
    operations: int
    fits: int


@click.command()
@click.option("--count", default=50, show_default=True, help="Kills that must land.")
@click.option("--seed", default=0, show_default=True)
@folder_option
def kills(count: int, seed: int, folder: Path) -> None:
    """SIGKILL retrain, predict, promote and rollback on a job whose data keeps growing."""
    remove(folder / NAME)
    job = write_job(
        folder / NAME,
        name=NAME,
        recipe="crypto",
        data="bars",
        folds={"k": 3},
        params={"rounds": 30},
        keep_versions=3,
    )
    forget(job)
    arrivals = _arrivals(job, 3 * count + 2, seed)  # with some to spare: a kill can come too late
    random, landed, resumed = Random(seed), Counter[str](), 0
    store = Store(NAME)

    with tracking():
        for _ in range(2):
            next(arrivals)
            foldcast.retrain(job)
        # Victims start with all that those runs imported, so that kills land in the work.
        multiprocessing.set_forkserver_preload(["foldcast.flows.predict", *filter(_importable, sys.modules)])
        commands = itertools.cycle(COMMANDS)
        for command, _ in zip(commands, arrivals, strict=False):
            if command == "rollback" and set(store.version_names()).isdisjoint(store.reign().predecessors):
                command = "promote"
            moment, kept = _round(command, job, random)
            landed[command] += bool(moment)
            resumed += kept
            click.echo(f"{landed.total():3} {command}: {moment or 'it ended before the kill'}", err=True)
            if landed.total() == count:
                break
        _forked("predict", job, store.root)
    check(landed.total() == count, f"only {landed.total()} kills landed")
    rows = check_ledger(store, pd.read_parquet(job.parent / "bars"))
    spread = ", ".join(f"{number} {command}" for command, number in landed.items())
    leftovers = len(list(store.folder.rglob(f"{PARTIAL}*")))
    click.echo(
        f"{count} kills ({spread}), and nothing was lost. "
        f"Resumed runs reused all {resumed} finished fits. The ledger holds each of {rows:,} rows once. "
        f"{leftovers} hidden partial files were left, which nothing reads."
    )


def _round(command: str, job: Path, random: Random) -> tuple[str | None, int]:
    """Returns when the kill came, if it did, and how many finished fits it interrupted."""
    store, twin = Store(NAME), Store(NAME, job.parent / "twin")
    remove(twin.folder)
    shutil.copytree(store.folder, twin.folder)
    reign, published, old_fits = store.reign(), ledger_rows(store), _fits(store)
    undisturbed = _forked(command, job, twin.root)
    assert undisturbed

    moment = _kill(command, job, undisturbed, random)
    check_store(store, job)
    check(store.reign() in (reign, twin.reign()), f"the champion is neither old nor new: {store.reign()}")
    kept = published.empty or ledger_rows(store)[: len(published)].equals(published)
    check(kept, "the ledger's earlier rows changed")
    if command in ("promote", "rollback"):
        return moment, 0

    finished = len(_fits(store) - old_fits)
    again = _forked(command, job, store.root)
    assert again
    check_store(store, job)
    check(again.fits == undisturbed.fits - finished, f"{again.fits} fits ran after {finished} had finished")
    for what, ours in served(store).items():
        check(ours.equals(served(twin)[what]), f"{what} differs from that of an undisturbed run")
    check(not any(store.folder.glob("work/*")), "scratch files were left")
    return moment, finished if moment else 0


def _kill(command: str, job: Path, undisturbed: Run, random: Random) -> str | None:
    """By the clock, which reaches the middle of a fit or a write; or between two file operations, which
    reaches gaps too short for the clock; or as a whole process, with a Prefect server of its own."""
    way, share = random.random(), random.random()
    flow = command in ("retrain", "predict")
    if flow and way < 0.15:
        return _kill_process(command, job, share * undisturbed.seconds)
    if flow and way < 0.55:
        delay = share * undisturbed.seconds
        survived = _forked(command, job, Store(NAME).root, delay=delay)
        return None if survived else f"after {delay:.2f} of {undisturbed.seconds:.2f} s"
    operation = 1 + int(share * undisturbed.operations)
    survived = _forked(command, job, Store(NAME).root, operation=operation)
    return None if survived else f"at file operation {operation} of {undisturbed.operations}"


def _kill_process(command: str, job: Path, delay: float) -> str | None:
    words = [sys.executable, "-m", "foldcast", command, str(job)]
    with psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(Store(NAME).folder.glob("work/*")):
            time.sleep(0.005)
        time.sleep(delay)
        if process.poll() is not None:
            return None
        process.suspend()
        children = process.children(recursive=True)
        process.kill()
    deadline = time.monotonic() + 30
    while (orphans := list(filter(_running, children))) and time.monotonic() < deadline:
        time.sleep(0.05)
    check(not orphans, f"processes outlived the kill: {orphans}")
    return f"as a whole process with {len(children)} of its own, {delay:.2f} s into its work"


def _running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _forked(
    command: str, job: Path, home: Path, delay: float | None = None, operation: int = 0
) -> Run | None:
    """Run a command in a process that has its imports already, against this one's server. None if killed."""
    from prefect.settings import get_current_settings

    api = get_current_settings().api
    assert api.url and api.auth_string
    environment = {
        "FOLDCAST_HOME": str(home),
        "PREFECT_API_URL": api.url,
        "PREFECT_API_AUTH_STRING": api.auth_string.get_secret_value(),
    }
    log, result = job.parent / "last.log", job.parent / "last.json"
    process = multiprocessing.get_context("forkserver").Process(
        target=_victim, args=(command, job, environment, delay, operation, log, result)
    )
    process.start()
    process.join()
    if process.exitcode == -signal.SIGKILL and (operation or delay is not None):
        return None
    check(process.exitcode == 0, f"{command} failed:\n{log.read_text(encoding='utf-8')[-3000:]}")
    return Run(**json.loads(result.read_text(encoding="utf-8")))


def _victim(
    command: str,
    job: Path,
    environment: dict[str, str],
    delay: float | None,
    last: int,
    log: Path,
    result: Path,
) -> None:
    os.environ.update(environment)
    multiprocessing.set_start_method("fork", force=True)  # as in a command, whose semaphores have no name
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    operations, working = itertools.count(1), threading.Event()

    def die() -> None:
        if working.is_set():
            os.kill(os.getpid(), signal.SIGKILL)

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        writing = event in _WRITES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if writing and working.is_set() and next(operations) == last:
            die()

    def work() -> tuple[Any, float]:
        started = time.perf_counter()
        working.set()
        if delay is not None:
            threading.Timer(delay, die).start()
        outcome = (
            foldcast.retrain(job, force=False)
            if command == "retrain"
            else getattr(foldcast, {"predict": "publish"}.get(command, command))(job)
        )
        working.clear()
        return outcome, time.perf_counter() - started

    sys.addaudithook(watch)
    with tracking():
        outcome, seconds = work()
    fits = outcome.fits["run"] if command == "retrain" else 0
    result.write_text(json.dumps(vars(Run(seconds, next(operations) - 1, fits))), encoding="utf-8")


def _importable(module: str) -> bool:
    return "__main__" not in module and bool(getattr(sys.modules[module], "__file__", None))


def _arrivals(job: Path, count: int, seed: int) -> Iterator[Path]:
    """Each step adds a file to the job's data. The first holds the history."""
    bars = simulate_bars(_FIRST_STEPS + _NEW_STEPS * count, _ASSETS, seed, flaws=False)
    ends = range(_ASSETS * (_FIRST_STEPS + _NEW_STEPS), len(bars) + 1, _ASSETS * _NEW_STEPS)
    (job.parent / "bars").mkdir()
    for start, end in itertools.pairwise([0, *ends]):
        file = job.parent / "bars" / f"{start:07d}.parquet"
        bars[start:end].to_parquet(file, index=False)
        yield file


def _fits(store: Store) -> set[str]:
    return {folder.name for folder in store.fit_cache.glob("[!.]*")}
