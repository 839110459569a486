"""Expectations with their plain words and consequences, and the one place that runs Great Expectations."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import great_expectations as gx
import great_expectations.expectations as gxe
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.execution_engine import pandas_execution_engine

from foldcast.files import write_json
from foldcast.reading.layout import FILE, ROW, UNREADABLE
from foldcast.reading.merge import key_numbers
from foldcast.recipes.base import Recipe
from foldcast.rules import LARGEST, AtLeast, OneOf, Present, Rule, Within, applicable
from foldcast.strays import days_astray
from foldcast.verdict import Action

_SAVED_ROWS = 100
_FULL_LISTS = ("unexpected_list", "unexpected_index_list")

logging.getLogger("great_expectations.data_context.types.base").setLevel(logging.WARNING)
# Under this many bytes GX hashes every cell to label its results, which takes longer than the checks do.
pandas_execution_engine.HASH_THRESHOLD = 0


@dataclass(frozen=True)
class Check:
    text: str
    """What is expected, in plain words."""
    expectation: gxe.Expectation
    action: Action
    columns: tuple[str, ...] = ()
    """The cells of a failing row that cannot be trusted."""
    name: str | None = None
    """For a feed check, its key in the job's validation.actions."""


@dataclass(frozen=True)
class Suite:
    name: str
    frame: pd.DataFrame
    """The data's rows, or a small table that sums them up, under a fresh index."""
    checks: Sequence[Check]
    unit: str = "rows"
    """What a row of the frame stands for."""


@dataclass(frozen=True)
class Outcome:
    check: Check
    passed: bool
    rows: np.ndarray | None
    """Positions in the suite's frame that failed, if the expectation is about rows."""
    observed: Any
    error: str | None


def from_rule(rule: Rule) -> Check:
    expectation: gxe.Expectation
    match rule:
        case Present():
            expectation = gxe.ExpectColumnValuesToNotBeNull(column=rule.column)
        case Within():
            expectation = gxe.ExpectColumnValuesToBeBetween(
                column=rule.column, min_value=rule.low, max_value=rule.high, strict_min=rule.strict
            )
        case AtLeast():
            expectation = gxe.ExpectColumnPairValuesAToBeGreaterThanB(
                column_A=rule.column,
                column_B=rule.other,
                or_equal=True,
                ignore_row_if="either_value_is_missing",
            )
        case OneOf():
            expectation = gxe.ExpectColumnValuesToBeInSet(column=rule.column, value_set=list(rule.allowed))
        case _:
            raise TypeError(f"no expectation for {rule!r}")
    return Check(rule.text, expectation, "quarantine", rule.blames or rule.columns)


def feed_check(
    name: str, text: str, column: str, low: float = -LARGEST, high: float = LARGEST, action: Action = "note"
) -> Check:
    """Bounds on a column of a summary table."""
    return Check(
        text,
        gxe.ExpectColumnValuesToBeBetween(column=column, min_value=low, max_value=high),
        action,
        name=name,
    )


def standard_rows(recipe: Recipe, frame: pd.DataFrame) -> Suite:
    """Columns and types, readable cells, a plausible time, a unique key, and the recipe's rules."""
    measured, rules = frame.assign(**recipe.measures(frame)), list(recipe.rules(frame))
    if recipe.clock(frame[:1]) is not None:
        measured["days_astray"] = days_astray(recipe, frame)
        blamed = (recipe.time_column,) if recipe.time_column else recipe.layout.key
        rules.append(
            Within("The time is near the rest, and not in the future", "days_astray", high=0, blames=blamed)
        )
    required = [column for column in recipe.layout.columns if column.required]
    types = {"number": "float64", "time_of_day": "float64", "time": "datetime64"}
    checks = [
        Check(
            f"These columns are there: {', '.join(column.name for column in required)}",
            gxe.ExpectTableColumnsToMatchSet(column_set=[c.name for c in required], exact_match=False),
            "refuse",
        ),
        *(
            Check(
                f"{column.name} holds {'times' if column.kind != 'number' else 'numbers'}",
                gxe.ExpectColumnValuesToBeOfType(column=column.name, type_=types[column.kind]),
                "refuse",
            )
            for column in required
            if column.kind in types
        ),
        Check("Every cell can be read", gxe.ExpectColumnValuesToBeNull(column=UNREADABLE), "quarantine"),
        *map(from_rule, applicable(rules, measured)),
    ]
    if key := recipe.layout.key:
        # GX's compound uniqueness groups the whole frame; one column of numbers takes a fraction of the time.
        measured["_key"] = key_numbers(frame, key)
        text = f"No two different rows have the same {' and '.join(key)}"
        checks.append(Check(text, gxe.ExpectColumnValuesToBeUnique(column="_key"), "quarantine", key))
    return Suite("rows", measured.drop(columns=[FILE, ROW]), checks)


def run_suites(suites: Sequence[Suite], folder: Path) -> list[list[Outcome]]:
    """Validate each suite's frame, and save the suite and its results in `folder`."""
    # A context of its own: a batch definition shared between threads returns wrong counts.
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    source = context.data_sources.add_pandas("foldcast")
    outcomes = []
    for suite in suites:
        numbered = [
            check.expectation.copy(update={"meta": {"check": number}, "description": check.text})
            for number, check in enumerate(suite.checks)
        ]
        expectations = gx.ExpectationSuite(name=suite.name, expectations=numbered)
        definition = source.add_dataframe_asset(suite.name).add_batch_definition_whole_dataframe("all")
        result: Any = definition.get_batch({"dataframe": suite.frame}).validate(
            expectations, result_format={"result_format": "COMPLETE", "return_unexpected_index_query": False}
        )
        # GX drops an expectation that repeats an earlier one, so results are matched by number.
        by_number = {own.expectation_config.meta["check"]: own for own in result.results}
        outcomes.append([_outcome(suite.checks[number], by_number[number]) for number in sorted(by_number)])
        for own in result.results:
            own.result.update(
                {key: own.result[key][:_SAVED_ROWS] for key in _FULL_LISTS if key in own.result}
            )
        write_json(folder / f"{suite.name}.suite.json", expectations.to_json_dict())
        write_json(folder / f"{suite.name}.results.json", result.to_json_dict())
    return outcomes


def _outcome(check: Check, result: Any) -> Outcome:
    info = result.exception_info or {}
    raised = [own for own in (info, *info.values()) if hasattr(own, "get") and own.get("raised_exception")]
    rows = result.result.get("unexpected_index_list")
    return Outcome(
        check=check,
        passed=bool(result.success),
        rows=None if rows is None else np.asarray(rows, dtype=np.int64),
        observed=result.result.get("observed_value"),
        error=raised[0]["exception_message"] if raised else None,
    )
