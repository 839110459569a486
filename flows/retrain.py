from typing import Annotated, Any

from prefect.states import Completed
from pydantic import Field

from foldcast.fitting import plan_fit
from foldcast.job import Booster
from foldcast.jobfile import load_job, override
from foldcast.tasks.data import read_fresh, validated
from foldcast.tasks.fits import build_features, check_hardware, make_folds, run_fits
from foldcast.tasks.step import job_flow, job_run, say, turn, unless_superseded
from foldcast.tasks.versions import blend_and_store, consider, prune, publish, unchanged

Day = Annotated[str, Field(title="Date", json_schema_extra={"format": "date"})]


@job_flow(name="retrain")
@unless_superseded
def retrain(
    job: str,
    models: list[Booster] = [],  # noqa: B006
    folds: Annotated[int, Field(ge=0, le=50)] = 0,
    cut_off: Day | Annotated[int, Field(title="Day number")] | None = None,
    learning_rate: Annotated[float, Field(ge=0, le=2)] = 0,
    force: bool = False,
) -> Any:
    """Validate the data, train the boosters over K folds, blend them, and promote the result if it holds up.

    Args:
        job: The path of the job file.
        models: The boosters to train. Choose none to keep the job's.
        folds: The number of folds. 0 keeps the job's.
        cut_off: Use nothing after this day. None keeps the job's.
        learning_rate: The step size for all boosters. 0 keeps the job's.
        force: Train even if the data and settings are unchanged.
    """
    chosen = {
        "models": models,
        "folds": folds and {"k": folds},
        "train_until": "" if cut_off is None else str(cut_off).strip(),
        "params": learning_rate and {"learning_rate": learning_rate},
    }
    spec = override(load_job(job), {key: value for key, value in chosen.items() if value})

    with turn(spec, "retrain"), job_run(spec, "retrain") as work:
        check_hardware(spec)
        data = read_fresh(spec, work)
        same = None if force else unchanged(spec, data)
        # A feed that has stopped is unchanged too, and only validation can say that it has grown too old.
        if not same or spec.validation.max_age:
            snapshot, verdict = validated(spec, data, work)
        if same:
            say(same.decision)
            return Completed(name="Unchanged", message=same.decision, data=same)

        dataset = build_features(spec, snapshot, work / "dataset")
        plan, prepared = make_folds(dataset, work / "folds")
        fits = run_fits(spec, [plan_fit(fold, model) for fold in prepared for model in spec.models])
        version, summary = blend_and_store(plan, snapshot, fits)
        decision = consider(spec, version)
        outcome = publish(spec, version, summary, decision, verdict, work)
        prune(spec, fits)
    return Completed(message=outcome.headline, data=outcome)
