"""Starts a process for each due run of the served deployments.

Prefect's own runner starts every late run, and cannot tie its processes to its own life.
"""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID

from filelock import FileLock, Timeout
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.responses import FlowRunResponse, SetStateStatus
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings
from prefect.states import AwaitingConcurrencySlot, Cancelled, Crashed, Pending, State

from foldcast.files import lock
from foldcast.server import claims, deployments, process
from foldcast.server.backlog import SKIPPED, has_due_successor

RUNS_PER_FLOW = 2
WAITING = "Waiting for an earlier run to end."
STOPPED = "foldcast serve was stopped during this run. The next one reuses its finished fits."


@dataclass(frozen=True)
class _Child:
    name: str
    process: subprocess.Popen[bytes]
    claim: FileLock


@dataclass(frozen=True)
class Runner:
    client: SyncPrefectClient
    served: Mapping[UUID, str]
    """flow/job names, by deployment."""
    claims: Path
    say: Callable[[str], object]
    children: dict[UUID, _Child] = field(default_factory=dict)

    def poll(self) -> None:
        """Settle the runs that have ended or were cancelled, then start what is due."""
        for run, child in list(self.children.items()):
            self._watch(run, child)
        claims.crash_abandoned(self.client, self.claims)
        due = self.client.get_scheduled_flow_runs_for_deployments(list(self.served), datetime.now(UTC))
        for waiting in due:
            with suppress(ObjectNotFound):
                self._consider(waiting)

    def stop(self) -> None:
        """End all runs now, and record them as crashed."""
        for child in self.children.values():
            _kill(child.process)
        for run in list(self.children):
            self._settle(run, Crashed(message=STOPPED))

    def _watch(self, run: UUID, child: _Child) -> None:
        code = child.process.poll()
        try:
            now = self.client.read_flow_run(run).state
        except ObjectNotFound:
            now = None
        if now is None or now.is_cancelling() or now.is_cancelled():
            self._settle(run, Cancelled(message="Cancelled on request."))
        elif code is not None:
            cause = f"was killed by signal {-code}, perhaps for lack of memory" if code < 0 else "failed"
            self._settle(
                run, Crashed(message=f"The run's process {cause}. See the output of foldcast serve.")
            )

    def _settle(self, run: UUID, unless_ended: State) -> None:
        child = self.children.pop(run)
        try:
            _kill(child.process)
            if ended := claims.end(self.client, run, unless_ended):
                self.say(f"{child.name}: {ended.name}. {ended.message or ''}".strip())
        finally:
            child.claim.release()

    def _consider(self, run: FlowRunResponse) -> None:
        assert run.deployment_id
        name = self.served[run.deployment_id]
        if run.id in self.children:
            return
        # A run that has been started before is a retry that someone asked for.
        if not run.run_count and has_due_successor(self.client, run):
            self.client.set_flow_run_state(run.id, Cancelled(name="Skipped", message=SKIPPED), force=True)
        elif self._has_room(name):
            self._start(run, name)
        elif run.state_name in ("Scheduled", "Late"):
            self.client.set_flow_run_state(run.id, AwaitingConcurrencySlot(message=WAITING))

    def _has_room(self, name: str) -> bool:
        running = [child.name for child in self.children.values()]
        alike = [other for other in running if _flow(other) == _flow(name)]
        return name not in alike and len(alike) < RUNS_PER_FLOW

    def _start(self, run: FlowRunResponse, name: str) -> None:
        claim = lock(self.claims / str(run.id))
        try:
            claim.acquire(blocking=False)
        except Timeout:
            return
        try:
            if self.client.set_flow_run_state(run.id, Pending()).status == SetStateStatus.ACCEPT:
                child = subprocess.Popen(
                    process.python("foldcast.server.run", deployments.entrypoint(_flow(name)), run.id, name),
                    env=os.environ | get_current_settings().to_environment_variables(exclude_unset=True),
                    stdin=subprocess.PIPE,
                    stdout=2,
                    start_new_session=True,
                )
                self.children[run.id] = _Child(name, child, claim)
                self.say(f"{name}: started.")
        finally:
            if run.id not in self.children:
                claim.release()


def _flow(name: str) -> str:
    return name.partition("/")[0]


def _kill(child: subprocess.Popen[bytes]) -> None:
    """End the process and any workers that it started."""
    if os.name == "posix":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    with child:
        child.kill()
