"""Collapses a backlog of scheduled runs into the newest one."""

from datetime import UTC, datetime

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas import FlowRun
from prefect.client.schemas.filters import (
    FlowRunFilter,
    FlowRunFilterDeploymentId,
    FlowRunFilterExpectedStartTime,
)
from prefect.client.schemas.responses import FlowRunResponse
from prefect.client.schemas.sorting import FlowRunSort
from prefect.context import FlowRunContext

SKIPPED = "A later scheduled run is due, and does this one's work."


def superseded() -> bool:
    """Whether the current flow run is a scheduled one whose successor is already due."""
    context = FlowRunContext.get()
    run = context and context.flow_run
    # A second attempt is a retry that someone asked for.
    if not run or not run.auto_scheduled or run.run_count > 1:
        return False
    with get_client(sync_client=True) as client:
        return has_due_successor(client, run)


def has_due_successor(client: SyncPrefectClient, run: FlowRun | FlowRunResponse) -> bool:
    """A manual run is never superseded, and supersedes nothing: it may have other parameters."""
    if not (run.auto_scheduled and run.deployment_id and run.expected_start_time):
        return False
    due = FlowRunFilter(
        deployment_id=FlowRunFilterDeploymentId(any_=[run.deployment_id]),
        expected_start_time=FlowRunFilterExpectedStartTime(
            after_=run.expected_start_time, before_=datetime.now(UTC)
        ),
    )
    return any(
        other.auto_scheduled
        and other.parameters == run.parameters
        and other.expected_start_time != run.expected_start_time
        and not (other.state and other.state.is_cancelled())
        for other in client.read_flow_runs(
            flow_run_filter=due, sort=FlowRunSort.EXPECTED_START_TIME_DESC, limit=20
        )
    )
