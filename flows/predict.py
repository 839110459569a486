from typing import Any

from prefect.states import Completed

from foldcast.jobfile import load_job
from foldcast.tasks.data import download
from foldcast.tasks.predictions import score_new_rows
from foldcast.tasks.step import job_flow, job_run, unless_superseded


@job_flow(name="predict")
@unless_superseded
def predict(job: str) -> Any:
    """Score the job's rows that have no forecast yet with the champion, and publish them.

    Args:
        job: The path of the job file.
    """
    spec = load_job(job)

    with job_run(spec, "predict"):
        if spec.exchange:
            download(spec)
        published = score_new_rows(spec)
    return Completed(
        name="Completed" if published.rows else "Unchanged", message=str(published), data=published
    )
