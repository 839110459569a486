"""The expectations that a job adds of its own."""

import difflib

from great_expectations.expectations.expectation import (
    ColumnMapExpectation,
    ColumnPairMapExpectation,
    MulticolumnMapExpectation,
)
from great_expectations.expectations.registry import (
    get_expectation_impl,
    list_registered_expectation_implementations,
)

from foldcast.errors import JobError
from foldcast.expectations.suites import Check
from foldcast.job import CustomExpectation, Job

_ABOUT_ROWS = (ColumnMapExpectation, ColumnPairMapExpectation, MulticolumnMapExpectation)


def custom_checks(job: Job) -> list[Check]:
    return [_check(job, custom) for custom in job.validation.expectations]


def _check(job: Job, custom: CustomExpectation) -> Check:
    where = f"{job.source}: validation.expectations"
    known = list_registered_expectation_implementations()
    if custom.type not in known:
        nearest = difflib.get_close_matches(custom.type, known, n=1, cutoff=0)[0]
        raise JobError(f"{where}: there is no expectation {custom.type!r}. Did you mean {nearest!r}?")
    try:
        expectation = get_expectation_impl(custom.type)(**custom.kwargs)
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise JobError(f"{where}: the kwargs of {custom.type} are wrong ({cause}). Mend them.") from None
    about_rows = isinstance(expectation, _ABOUT_ROWS)
    if custom.action == "quarantine" and not about_rows:
        raise JobError(f"{where}: {custom.type} names no rows to quarantine. Make its action refuse or note.")
    arguments = ", ".join(f"{key}={value}" for key, value in custom.kwargs.items() if key != "description")
    named = (custom.kwargs.get(key) for key in ("column", "column_A", "column_B"))
    return Check(
        text=custom.kwargs.get("description")
        or f"{custom.type.replace('_', ' ').capitalize()} ({arguments})",
        expectation=expectation,
        action=custom.action or ("quarantine" if about_rows else "refuse"),
        columns=tuple(name for name in named if name),
    )
