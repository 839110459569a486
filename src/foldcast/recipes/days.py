"""A `date` column of whole numbers: a count of days, or calendar dates, which are read as 20240630."""

from datetime import date, datetime

import numpy as np
import pandas as pd

from foldcast.errors import JobError
from foldcast.job import Job
from foldcast.reading.layout import Column
from foldcast.recipes.base import Arrays
from foldcast.rules import Present, Rule, Within

DATE = "date"
DATE_COLUMN = Column(DATE, synonyms=("day", "date_id"), echo=True, calendar=True)
_CALENDAR, _LAST = 19_000_101, 22_001_231
_FIRST_MONTH = np.datetime64("1900-01")

DATE_RULES: list[Rule] = [
    Present(f"{DATE} has a value", DATE),
    Within(f"{DATE} is a day's number, or a date such as 20240630", DATE, low=0, high=_LAST),
    Within(f"{DATE} is a whole number", "date_fraction", high=0, blames=(DATE,)),
]


def date_measures(frame: pd.DataFrame) -> Arrays:
    return {"date_fraction": np.abs(np.modf(frame[DATE].to_numpy())[0])}


def day_numbers(dates: np.ndarray) -> np.ndarray:
    """Consecutive days get consecutive numbers, also across the end of a month. A bad date gets 0."""
    days = np.where((dates >= 0) & (dates <= _LAST), dates, 0).astype(np.int64)
    if (written := days[days >= _CALENDAR]).size:
        months = (written // 10_000 - 1900) * 12 + written // 100 % 100 - 1
        month = _FIRST_MONTH + months.astype("timedelta64[M]")
        elapsed = (month.astype("datetime64[D]") - _FIRST_MONTH).astype(np.int64)
        days[days >= _CALENDAR] = _CALENDAR + elapsed + written % 100 - 1
    return days


def written_day(day: int) -> float:
    """The inverse of `day_numbers`."""
    return float(day if day < _CALENDAR else describe_day(day).replace("-", ""))


def describe_day(day: int) -> str:
    return f"day {day}" if day < _CALENDAR else str(_FIRST_MONTH + np.timedelta64(day - _CALENDAR, "D"))


def last_day(job: Job, until: int | date | datetime) -> int:
    """The number of the day that `train_until` names."""
    written = until if isinstance(until, int) else int(f"{until:%Y%m%d}")
    if isinstance(until, datetime) or not 0 <= written <= _LAST:
        raise JobError(
            f"{job.source}: train_until needs a whole day, such as 2024-06-30, or 120 where the {DATE} "
            "column counts days. Change or remove it."
        )
    return int(day_numbers(np.array([written]))[0])


def check_cut_off(job: Job, frame: pd.DataFrame) -> None:
    """Against dates of the other kind, `train_until` would keep every row or none."""
    if job.train_until is None or not frame[DATE].count():
        return
    calendar = bool(frame[DATE].median() >= _CALENDAR)
    if calendar != (last_day(job, job.train_until) >= _CALENDAR):
        holds, example = ("holds calendar dates", "2024-06-30") if calendar else ("counts days", "120")
        raise JobError(
            f"{job.source}: train_until is {job.train_until}, but the {DATE} column {holds}. "
            f"Write it likewise, such as {example}."
        )
