"""Tells runs that died from runs that are going on.

The process that executes a run holds an operating-system lock named after it. A lock file that
anyone can take, for a run that has not ended, is a run that died.
"""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import UUID

from filelock import Timeout
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed, State

from foldcast.files import lock
from foldcast.server import state

DIED = "The process ended before the run did: it was killed, or the machine went down."


def claims_folder(external_api: str | None) -> Path:
    """One folder for each Prefect database."""
    name = hashlib.sha256(external_api.encode()).hexdigest()[:16] if external_api else "embedded"
    return state.folder() / "claims" / name


@contextmanager
def claiming(folder: Path) -> Iterator[None]:
    """Claim each flow run that this process begins.

    Prefect has no hook for all flows, but its engine logs the beginning of each with the run's id.
    """
    seen: set[str] = set()

    def claim(record: logging.LogRecord) -> bool:
        if str(record.msg).startswith("Beginning "):
            run = getattr(record, "flow_run_id", None)
            if run and run not in seen:
                seen.add(run)
                with suppress(Timeout):
                    held.enter_context(lock(folder / run).acquire(blocking=False))
        return True

    logger = logging.getLogger("prefect.flow_runs")
    with ExitStack() as held:
        logger.filters.insert(0, claim)
        held.callback(logger.removeFilter, claim)
        yield


def crash_abandoned(client: SyncPrefectClient, folder: Path) -> None:
    """Mark as crashed each run whose process has gone, and forget the claims of runs that are over."""
    for path in folder.glob("*-*-*-*-*"):
        with suppress(Timeout), lock(path).acquire(blocking=False):
            end(client, UUID(path.name), Crashed(message=DIED))
            path.unlink(missing_ok=True)


def end(client: SyncPrefectClient, run: UUID, ending: State) -> State | None:
    """Give `ending` to a run and its tasks, unless it has ended or awaits another start.

    Returns the run's state, or None if the run has been deleted.
    """
    try:
        now = client.read_flow_run(run).state
        if now is None or now.is_final() or now.is_scheduled() or now.is_paused():
            return now
        for task in client.read_task_runs(flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[run]))):
            if task.state and not task.state.is_final():
                client.set_task_run_state(task.id, ending, force=True)
        client.set_flow_run_state(run, ending, force=True)
    except ObjectNotFound:
        return None
    return ending
