from pathlib import Path
from typing import Any

from prefect.states import Completed

from foldcast.jobfile import load_job, with_data
from foldcast.store import Store
from foldcast.tasks.data import read_fresh, validated
from foldcast.tasks.step import job_flow, job_run, unless_superseded


@job_flow(name="validate")
@unless_superseded
def validate(job: str, data: str = "") -> Any:
    """Run the job's expectations and write a validation report, without training.

    Args:
        job: The path of the job file.
        data: Other files to check in place of the job's own: a file, a folder or a glob.
    """
    spec = with_data(load_job(job), data) if data else load_job(job)

    with job_run(spec, "validate") as work:
        _, verdict = validated(spec, read_fresh(spec, work), work, own_data=not data)
        Store(spec.name).record("validate", "passed", verdict.reason, report=Path(str(verdict.report)).name)
    return Completed(message=verdict.reason, data=verdict)
