"""Registers a deployment of each flow for each job."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectNotFound

from foldcast.errors import JobError
from foldcast.job import Job

TAG = "foldcast"

# Each flow, and the field of the job's schedule that it follows.
FLOWS: dict[str, str | None] = {
    "validate": "validation",
    "retrain": "retrain",
    "predict": "predict",
    "monitor": "monitor",
    "promote": None,
    "rollback": None,
    "tune": None,
    "compare": None,
}


def entrypoint(flow: str) -> str:
    return f"foldcast.flows.{flow}.{flow}"


def load_flow(entrypoint: str) -> Flow[..., Any]:
    module, _, name = entrypoint.rpartition(".")
    return getattr(importlib.import_module(module), name)


def register(client: SyncPrefectClient, jobs: Sequence[Job]) -> dict[UUID, str]:
    """Create or update the deployments, and return their flow/job names by id."""
    return {
        _deploy(client, flow, job, field and getattr(job.schedule, field)): f"{flow}/{job.name}"
        for job in jobs
        for flow, field in FLOWS.items()
    }


def unschedule_others(client: SyncPrefectClient, served: Mapping[UUID, str]) -> None:
    """Jobs that are no longer served keep their history, but must not pile up runs that nobody takes."""
    ours = DeploymentFilter(tags=DeploymentFilterTags(all_=[TAG]))
    for deployment in client.read_deployments(deployment_filter=ours):
        if deployment.id not in served and not deployment.work_pool_name:
            for schedule in deployment.schedules:
                client.delete_deployment_schedule(deployment.id, schedule.id)


def _deploy(client: SyncPrefectClient, name: str, job: Job, cron: str | None) -> UUID:
    # There is no concurrency limit, whose slot a killed run would hold until its lease ran out.
    # The runner starts one run of a deployment at a time.
    flow = load_flow(entrypoint(name))
    try:
        times = [CronSchedule(cron=cron, timezone=job.schedule.timezone)] if cron else []
    except ValueError:
        raise JobError(
            f"{job.source}: Prefect cannot follow the {name} schedule {cron!r} in {job.schedule.timezone}. "
            "Use five plain cron fields, and a zone such as UTC or Europe/London."
        ) from None
    return client.create_deployment(
        flow_id=client.create_flow_from_name(flow.name),
        name=job.name,
        entrypoint=entrypoint(name),
        description=flow.description and flow.description.partition("\nArgs:")[0].strip(),
        parameters={"job": str(job.file)},
        parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
        enforce_parameter_schema=True,
        schedules=[DeploymentScheduleCreate(schedule=time, slug="job-file") for time in times],
        paused=_paused(client, f"{flow.name}/{job.name}"),
        tags=[TAG],
    )


def _paused(client: SyncPrefectClient, name: str) -> bool:
    """A deployment that was paused in the UI stays so over a restart."""
    try:
        return client.read_deployment_by_name(name).paused
    except ObjectNotFound:
        return False
