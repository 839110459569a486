"""Everything that `foldcast serve` does, from start to stop."""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from foldcast.errors import FoldcastError, JobError
from foldcast.job import Job
from foldcast.server import links, process, stand_in, state
from foldcast.server.tracking import import_prefect

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient

    from foldcast.server.runner import Runner

POLL_SECONDS = 2
STOP_SECONDS = 8

Say = Callable[[str], object]


def serve(jobs: Sequence[Job], port: int, say: Say) -> None:
    """Run the jobs' deployments and show their reports until SIGINT or SIGTERM. Call on the main thread."""
    _refuse_namesakes(jobs)
    with _until_signalled(), state.sole_serve(), ExitStack() as stack:
        port = port or _free_port(0)
        stack.enter_context(stand_in.reserved(port))
        _free_port(port)
        first = import_prefect()
        from foldcast.server import claims, connection, deployments, runner

        external = connection.configured_api()
        if external and external.url.rstrip("/") in _own_urls(port):
            external = None
        if external:
            connection.require(external)
        server = stack.enter_context(process.started("reports" if external else "full", port, fork=first))
        for flow in deployments.FLOWS:
            deployments.load_flow(deployments.entrypoint(flow))
        server.port()
        client = stack.enter_context(connection.connected(external or connection.local_api(port)))
        served = deployments.register(client, jobs)
        if not external:
            deployments.unschedule_others(client, served)
            _move_links(client, state.last_port(), port)
        state.remember_port(port)
        if not external:
            stack.enter_context(state.offering_api())
        folder = claims.claims_folder(external.url if external else None)
        claims.crash_abandoned(client, folder)
        running = runner.Runner(client, served, folder, say)
        stack.callback(_stop, running)
        say(_welcome(jobs, port, external is not None))
        _poll(running, server, say)


def _poll(runner: Runner, server: process.Server, say: Say) -> None:
    import httpx

    reachable = True
    while server.alive():
        try:
            runner.poll()
            reachable = True
        except httpx.HTTPError as error:
            if reachable:
                cause = str(error).partition("\n")[0]
                say(f"The Prefect server does not answer ({cause}). Still trying.")
            reachable = False
        time.sleep(POLL_SECONDS)
    raise FoldcastError(f"The server has stopped. {server.log} may say why. Start foldcast serve again.")


def _stop(runner: Runner) -> None:
    import httpx

    # What cannot be recorded now is marked as crashed by the next start.
    with suppress(httpx.HTTPError):
        runner.stop()


@contextmanager
def _until_signalled() -> Iterator[None]:
    def stop(*_: object) -> None:
        for number in previous:
            signal.signal(number, signal.SIG_IGN)
        deadline.start()
        raise KeyboardInterrupt

    # A server that hangs must not hold up the stop. The children end with this process.
    deadline = threading.Timer(STOP_SECONDS, os._exit, [1])
    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        deadline.cancel()
        for number, handler in previous.items():
            signal.signal(number, handler)


def _refuse_namesakes(jobs: Sequence[Job]) -> None:
    seen: dict[str, Job] = {}
    for job in jobs:
        if (other := seen.setdefault(job.name, job)).file != job.file:
            raise JobError(f"{job.source}: {other.source} is also named {job.name!r}. Rename one of them.")


def _free_port(port: int) -> int:
    """Check that the port can be had, giving the server of a killed serve time to end. For 0, find one."""
    for _ in range(8):
        try:
            with socket.create_server((state.HOST, port)) as probe:
                return probe.getsockname()[1]
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            time.sleep(0.4)
    raise FoldcastError(f"Cannot listen on port {port} ({cause}). Choose another with --port.")


def _own_urls(port: int) -> tuple[str, str]:
    """A profile that points at the port we are about to take means this server, not another."""
    return f"{state.origin(port)}/api", f"http://localhost:{port}/api"


def _move_links(client: SyncPrefectClient, old: int, new: int) -> None:
    """Keep the links in earlier runs' artifacts working on a new port."""
    from prefect.client.schemas.actions import ArtifactUpdate
    from prefect.client.schemas.sorting import ArtifactSort

    before, after = links.reports_url(old), links.reports_url(new)
    offset = 0
    while old != new and (page := client.read_artifacts(sort=ArtifactSort.ID_DESC, offset=offset)):
        offset += len(page)
        for artifact in page:
            texts = {"data": artifact.data, "description": artifact.description}
            moved = {
                k: v.replace(before, after) for k, v in texts.items() if isinstance(v, str) and before in v
            }
            if moved:
                client.update_artifact(artifact.id, ArtifactUpdate.model_validate(moved))


def _welcome(jobs: Sequence[Job], port: int, external: bool) -> str:
    from prefect.settings import get_current_settings

    from foldcast.server.deployments import FLOWS

    own = os.environ.get(state.PASSWORD_VARIABLE)
    password = f"the value of {state.PASSWORD_VARIABLE}" if own else f"the line in {state.password_file()}"
    lines = [
        f"Prefect UI  {get_current_settings().ui_url if external else state.origin(port)}",
        f"Reports     {links.reports_url(port)}",
        f"Password    {password}" + (" (for the reports)" if external else ""),
    ]
    for job in jobs:
        crons = {flow: field and getattr(job.schedule, field) for flow, field in FLOWS.items()}
        times = [f"{flow} at '{cron}'" for flow, cron in crons.items() if cron]
        plan = f"{', '.join(times)} ({job.schedule.timezone})" if times else "no schedule; run it from the UI"
        lines.append(f"Job         {job.name}: {plan}")
    return "\n".join([*lines, "Serving. Press Ctrl-C to stop."])
