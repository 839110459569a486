"""Tells Prefect, and whoever the job names, that something needs attention."""

from pathlib import Path
from typing import Any, Literal

import httpx
from prefect import get_run_logger
from prefect.blocks.core import Block
from prefect.events import emit_event

from foldcast.job import Job
from foldcast.server.links import report_url

Notice = Literal["data-refused", "drift", "score-decayed", "challenger-held-back"]


def notify(job: Job, notice: Notice, message: str, report: Path | None) -> None:
    """Emit the event `foldcast.<notice>`. A notice that cannot be delivered never fails the run."""
    event = f"foldcast.{notice}"
    payload = {"event": event, "job": job.name, "message": message, "report": report and report_url(report)}
    resource = {"prefect.resource.id": f"foldcast.job.{job.name}", "prefect.resource.name": job.name}
    emit_event(event=event, resource=resource, payload=payload)
    subject = f"foldcast {job.name}: {notice.replace('-', ' ')}"
    if job.notify.webhook:
        try:
            httpx.post(
                job.notify.webhook, json=payload | {"text": f"{subject}. {message}"}, timeout=10
            ).raise_for_status()
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The error's own text holds the URL, which is often a secret.
            cause = (
                error.response.status_code
                if isinstance(error, httpx.HTTPStatusError)
                else type(error).__name__
            )
            get_run_logger().warning("The notice did not reach notify.webhook (%s).", cause)
    if job.notify.block:
        try:
            block: Any = Block.load(job.notify.block)
            block.notify(message, subject=subject)
        except Exception as error:
            get_run_logger().warning("The notice did not reach the block %s (%s).", job.notify.block, error)
