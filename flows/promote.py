from prefect.states import Completed, State

from foldcast import champion
from foldcast.jobfile import load_job
from foldcast.store import Store
from foldcast.tasks.step import job_flow, job_run


@job_flow(name="promote")
def promote(job: str, version: str = "") -> State[None]:
    """Make a version the champion, whatever the promotion gate decided. This lifts a rollback's hold.

    Args:
        job: The path of the job file.
        version: The version, such as v3. Leave it empty for the newest.
    """
    spec = load_job(job)
    with job_run(spec, "promote"):
        return Completed(message=champion.promote(Store(spec.name), version.strip()))
