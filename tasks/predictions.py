"""Scoring new rows, and later scoring those forecasts."""

import pandas as pd

from foldcast.job import Job
from foldcast.publishing import Published, publish_new_rows
from foldcast.tasks.artifacts import show_predictions
from foldcast.tasks.data import retried_step
from foldcast.tasks.step import say


@retried_step
def score_new_rows(job: Job) -> Published:
    published = publish_new_rows(job)
    if published.dated:
        show_predictions(job, published.version, pd.read_parquet(published.dated))
    say(f"{published.version} scored {published.rows:,} new rows.")
    return published
