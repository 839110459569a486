from prefect.states import Completed, State

from foldcast import champion
from foldcast.jobfile import load_job
from foldcast.store import Store
from foldcast.tasks.step import job_flow, job_run


@job_flow(name="rollback")
def rollback(job: str, version: str = "", lift: bool = False) -> State[None]:
    """Go back to an earlier champion. No retrain replaces it until the hold is lifted.

    Args:
        job: The path of the job file.
        version: The version, such as v3. Leave it empty for the previous champion.
        lift: Only end the hold, and keep the champion as it is.
    """
    spec = load_job(job)
    store = Store(spec.name)
    with job_run(spec, "rollback"):
        return Completed(message=champion.lift(store) if lift else champion.rollback(store, version.strip()))
