"""Opens the job's Dask cluster, and checks that its workers can do the fits."""

import logging
import re
import socket
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from foldcast.cores import usable_cores
from foldcast.device import gpu_fault, refuse_gpu
from foldcast.errors import FoldcastError, JobError
from foldcast.fingerprint import code_fingerprint
from foldcast.job import BOOSTERS, Job
from foldcast.server.connection import flush
from foldcast.server.state import HOST

LOCAL = "local"
CONNECT_SECONDS = 10
WORKER_SECONDS = 120
"""How long a cluster may have no worker."""


@dataclass(frozen=True)
class Cluster:
    runner: Any
    """A started `prefect_dask.DaskTaskRunner`."""
    slots: int
    """How many fits it runs at once."""
    nearby: bool
    """Whether every worker is on this machine, and so may be given Prefect's address and password."""


@dataclass(frozen=True)
class _Worker:
    host: str
    software: list[str]
    sees_folder: bool
    gpu_fault: str | None


def require_dask(job: Job) -> None:
    if job.cluster != LOCAL and not re.fullmatch(r"(\w+://)?[^/\s]+:\d+", str(job.cluster)):
        raise JobError(
            f"{job.source}: cluster is {job.cluster!r}. Write local, or a scheduler's address, "
            "such as tcp://scheduler:8786."
        )
    if not find_spec("prefect_dask"):
        raise FoldcastError(
            f"{job.source}: cluster needs Dask, which is not installed. "
            "Run `pip install 'foldcast[dask]'`, or remove cluster from the job."
        )


@contextmanager
def opened(job: Job, folder: Path) -> Iterator[Cluster]:
    """`folder` is the run's scratch space, which the workers must see under the same path."""
    require_dask(job)
    import dask
    from distributed import KilledWorker
    from prefect_dask import DaskTaskRunner

    with ExitStack() as stack:
        _quieten(stack)
        where = (
            {"cluster": stack.enter_context(_local_cluster(job, folder))}
            if job.cluster == LOCAL
            else {"address": job.cluster}
        )
        runner = stack.enter_context(DaskTaskRunner(**where, client_kwargs={"timeout": CONNECT_SECONDS}))
        client = _connect(job, runner)
        nearby = _check_workers(job, client, folder)
        stack.enter_context(_watching(client))
        if nearby:
            stack.callback(_flush_workers, client)
            stack.enter_context(dask.annotate(workers=[HOST]))  # not one that joins later from elsewhere
        try:
            yield Cluster(runner, sum(client.nthreads().values()), nearby)
        except KilledWorker as error:
            raise FoldcastError(
                f"{job.source}: one fit took down several Dask workers, most likely by running out of "
                "memory. Give each worker more, or fewer threads. Finished fits are kept."
            ) from error
        except CancelledError as error:
            raise FoldcastError(
                f"{job.source}: the Dask cluster ({job.cluster}) lost its scheduler or all its workers. "
                "Start them, and run again. Finished fits are kept."
            ) from error


@contextmanager
def _local_cluster(job: Job, folder: Path) -> Iterator[Any]:
    """A scheduler runs any code that it is sent, so this one admits only holders of a one-off TLS key."""
    import dask
    from distributed import LocalCluster

    no_pages: dict[str, list[str]] = {
        f"distributed.{part}.http.routes": [] for part in ("scheduler", "worker")
    }
    with (
        _without_main(),
        dask.config.set(no_pages, temporary_directory=str(folder / "dask")),
        LocalCluster(
            n_workers=usable_cores(job.cores),
            threads_per_worker=1,
            host=HOST,
            security=True,
            dashboard_address=f"{HOST}:0",
            scheduler_kwargs={"dashboard": False},
            # Dask would count the mapped features, which all workers share, against each of them.
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            env={"PREFECT_LOGGING_LEVEL": "CRITICAL", "DASK_LOGGING__DISTRIBUTED": "critical"},
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _without_main() -> Iterator[None]:
    """A new worker would first run the user's script again, and wait for ever on that script's own lock."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _quieten(undo: ExitStack) -> None:
    """Dask logs every connection, and errors of its own as it closes. DEBUG logging keeps them."""
    if not logging.getLogger("prefect").isEnabledFor(logging.DEBUG):
        logger = logging.getLogger("distributed")
        undo.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)


def _connect(job: Job, runner: Any) -> Any:
    try:
        client = runner.client
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise FoldcastError(
            f"{job.source}: no Dask scheduler answers at {job.cluster} ({str(error).splitlines()[0]}). "
            "Start it, correct the address, or remove cluster from the job."
        ) from None
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise FoldcastError(
            f"{job.source}: the Dask scheduler at {job.cluster} has had no worker for {WORKER_SECONDS} s. "
            f"Start some with `dask worker {job.cluster}`."
        ) from None
    return client


def _check_workers(job: Job, client: Any, folder: Path) -> bool:
    """Returns whether all are on this machine."""
    here = _describe(folder, gpu=False)
    try:
        workers = client.run(_describe, folder, job.device == "cuda")
    except (ImportError, AttributeError) as error:
        raise FoldcastError(
            f"{job.source}: a Dask worker cannot run foldcast ({error}). Install the same version on each."
        ) from None
    for address, worker in workers.items():
        if differing := [own for own in worker.software if own not in here.software]:
            raise FoldcastError(
                f"{job.source}: the Dask worker {address} has {', '.join(differing)}, unlike this machine. "
                "Install the same versions on each, and restart the workers."
            )
        if not worker.sees_folder:
            raise FoldcastError(
                f"{job.source}: the Dask worker {address} cannot see {folder}. "
                "Put FOLDCAST_HOME on storage that every worker mounts at the same path."
            )
        refuse_gpu(job, worker.gpu_fault, f"the Dask worker {address}")
    return all(
        urlsplit(address).hostname == HOST and worker.host == here.host for address, worker in workers.items()
    )


def _describe(folder: Path, gpu: bool) -> _Worker:
    """A fit's key names the code and libraries that made it, so a worker must have the very same."""
    software = [f"{name} {version(name)}" for name in BOOSTERS]
    software.append(f"foldcast build {code_fingerprint('fitting.py', 'models/*.py')[:8]}")
    return _Worker(socket.gethostname(), software, folder.is_dir(), gpu_fault() if gpu else None)


@contextmanager
def _watching(client: Any) -> Iterator[None]:
    """Cancel the fits if no worker is left. Dask itself would wait for ever, holding the job's lock."""
    done = threading.Event()

    def watch() -> None:
        idle = 0
        with suppress(Exception):  # a lost scheduler cancels the fits by itself
            while not done.wait(1):
                idle = 0 if client.nthreads() else idle + 1
                if idle >= WORKER_SECONDS:
                    cancel_all(client)

    threading.Thread(target=watch, name="cluster-watch", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def cancel_all(client: Any) -> None:
    """Drop this client's fits. One that a worker has begun runs to its end, and is kept."""
    from distributed import Future

    if client.status == "running":
        client.cancel([Future(key, client) for key in list(client.futures)])


def _flush_workers(client: Any) -> None:
    """Workers queue their task records, and an embedded server ends with the run."""
    if client.status == "running":
        with suppress(OSError):
            client.run(flush, on_error="ignore")
