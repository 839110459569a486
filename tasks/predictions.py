"""Scoring new rows."""

import pandas as pd

from foldcast.job import Job
from foldcast.publishing import Published, publish_new_rows
from foldcast.store import Store, now
from foldcast.tasks.artifacts import show_predictions
from foldcast.tasks.data import retried_step


@retried_step(name="score", task_run_name="score new rows")
def score_new_rows(job: Job) -> Published:
    published = publish_new_rows(job)
    # A note, not the history, which a predict each minute would flood.
    entry = {"time": now(), "kind": "predict", "outcome": "done", "text": str(published)}
    Store(job.name).remember("predicted", entry)
    if published.dated:
        show_predictions(job, published.version, pd.read_parquet(published.dated))
    return published
