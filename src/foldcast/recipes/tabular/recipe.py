import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from foldcast.errors import DataError, JobError
from foldcast.job import FoldKind, Job, Params
from foldcast.reading import peek
from foldcast.reading.layout import BOOKKEEPING, FILE, Column, Kind, Layout, Table
from foldcast.recipes.base import DAY, Encoder, FeatureSet, Labels, Recipe, Target
from foldcast.recipes.joining import join_labels
from foldcast.recipes.tabular import columns
from foldcast.recipes.tabular.classes import label_values, learn_classes, without_typos
from foldcast.recipes.tabular.encoding import MANY_LEVELS, TargetEncoder
from foldcast.recipes.tabular.features import Levels, date_names, date_parts
from foldcast.recipes.tabular.options import ENCODINGS, Options
from foldcast.recipes.tabular.overlap import in_last_file, with_id, without_older_copies, without_overlap
from foldcast.recipes.tabular.params import default_native, default_params
from foldcast.recipes.tabular.simulate import write_quotes
from foldcast.rules import Rule, finite, present

_SECOND = 1_000_000
_MOST_RULES = 30
_ROWS_FOR_TEN_FOLDS = range(1_000, 100_000)


class Tabular(Recipe):
    """The state has `id`, `classes`, the columns' `kinds` and `levels`, and the `inputs` and `unused`."""

    Options = Options
    uses = ("target", "categorical", "labels")
    min_rows = 20

    def __init__(self, job: Job, state: Mapping[str, Any] | None = None) -> None:
        super().__init__(job, state)
        if not job.target:
            raise JobError(f"{job.source}: the tabular recipe needs the label column. Add `target: NAME`.")
        options = self.options
        roles = [
            name for name in (job.target, options.id, options.time, options.order, options.group) if name
        ]
        if len(set(roles)) < len(roles):
            raise JobError(
                f"{job.source}: target and options.id, time, order and group name a column twice. "
                "Give each its own."
            )
        self.target_column = job.target
        self.time_column, self._order, self.group_column, self._named_id = (
            columns.own_name(name) if name else None
            for name in (options.time, options.order, options.group, options.id)
        )
        self.id_column: str | None = self._named_id or self.state.get("id")

    @cached_property
    def layout(self) -> Layout:
        job, options = self.job, self.options
        kinds: dict[str, Kind] = dict.fromkeys(job.columns, "auto")
        kinds |= dict.fromkeys(job.categorical, "text") | self.state.get("kinds", {})
        needed = self.state.get("inputs", kinds)
        listed = {
            # The reader calls the second of two columns named x `x.1`.
            name: Column(name, kind, name in needed, tuple(re.findall(r"(.+)\.\d+$", name)))
            for name, kind in kinds.items()
        }
        task = options.task or ("multiclass" if job.target in job.categorical else None)
        label: Kind = "auto" if task is None else "number" if task == "regression" else "text"
        roles = (
            Column(self.id_column or "", "text", required=bool(self._named_id), echo=True),
            Column(self.time_column or "", "time", echo=True),
            Column(self._order or "", "number", echo=True),
            Column(self.group_column or "", "text"),
            Column(self.target_column, label, required=not job.labels),
        )
        own = {column.name: column for column in roles if column.name}
        others = (c for name, c in listed.items() if name not in own and columns.own_name(name) not in own)
        key = (self._named_id,) if self._named_id else ()
        return Layout((*own.values(), *others), key, others=None if self.state else "auto")

    @property
    def input_layout(self) -> Layout:
        """Without the target: a row is scored whatever that holds. Nor does it need its group."""
        kept = (column for column in self.layout.columns if column.name != self.target_column)
        listed = (replace(c, required=False) if c.name == self.group_column else c for c in kept)
        return replace(self.layout, columns=tuple(listed))

    @property
    def label_columns(self) -> tuple[str, ...]:
        return (self.target_column,)

    def complete(self, table: Table) -> Table:
        table = table if self._named_id else self._merged(table)
        table = self._with_labels(table) if self.job.labels else table
        if self.state or self.options.task in ("multiclass", "regression"):
            return table
        return without_typos(table, self.target_column)

    def _merged(self, table: Table) -> Table:
        if key := self.id_column or next(iter(self._identifiers_by_file(table.frame)), None):
            table = without_older_copies(table, key, self.target_column, self.time_column or self._order)
        found = self._found_id(table.frame)
        return with_id(table, found) if found else without_overlap(table, self.target_column)

    def _with_labels(self, table: Table) -> Table:
        if not (key := self._named_id or self._found_id(table.frame)):
            raise DataError(
                f"{self.job.origin}: no column looks like an ID to join {self.job.labels} on. "
                "Name it under options.id."
            )
        label = next(column for column in self.layout.columns if column.name == self.target_column)
        return join_labels(table, self.job, Column(key, "text"), label)

    def rules(self, frame: pd.DataFrame) -> list[Rule]:
        names = self.state.get("inputs") or [name for name in frame if not self._matches(name, "exclude")]
        numbers = [name for name in names if name in frame and frame[name].dtype.kind == "f"]
        if len(numbers) > _MOST_RULES:  # an expectation takes far longer than this look
            numbers = [name for name in numbers if np.isinf(frame[name]).any()]
        return [*present(filter(None, (self._named_id, self.time_column, self._order))), *finite(numbers)]

    def clock(self, frame: pd.DataFrame) -> np.ndarray | None:
        if self._order is None:
            return super().clock(frame)
        return np.nan_to_num(frame[self._order].to_numpy(), posinf=0, neginf=0).astype(np.int64)

    def cut_off(self, until: int | date | datetime) -> int:
        if self._order and not isinstance(until, int):
            raise JobError(f"{self.job.source}: train_until must be a value of {self._order}. Change it.")
        return until if self._order and isinstance(until, int) else super().cut_off(until)

    @property
    def day(self) -> int:
        return 1 if self._order else DAY

    @property
    def step(self) -> int:
        return self.state.get("step", 1)

    def learn(self, frame: pd.DataFrame) -> Self:
        classes = learn_classes(frame[self.target_column], self.job, self.options)
        found = self._named_id or self._found_id(frame)
        table = frame.drop(columns=[self.target_column, *BOOKKEEPING])
        kinds = {name: columns.kind_of(column) for name, column in table.items()}
        naming = {found, self.group_column, *self._identifiers(frame)}
        naming |= {name for name in self._identifiers_by_file(frame) if columns.is_plain_id(name)}
        unused = [
            name
            for name, column in table.items()
            if (name in naming or not column.count() or columns.is_free_text(column))
            and not self._matches(name, "include")
        ]
        if len(unused) == len(kinds):
            raise DataError(
                f"{self.job.origin}: no column besides {self.target_column} can be a feature. "
                "Add some, or name one under features.include."
            )
        inputs = [
            name for name, kind in kinds.items() if name not in unused and self._is_selected(name, kind)
        ]
        state = {
            "id": found,
            "rows": int(frame[self.target_column].count()),
            "classes": classes,
            "kinds": kinds,
            "unused": unused,
            "inputs": inputs,
            "levels": {
                name: table[name].dropna().unique().tolist() for name in inputs if kinds[name] == "text"
            },
        }
        if self.time_column:
            state["step"] = _SECOND if np.any(self.clock(frame) % DAY) else DAY  # type: ignore[operator]
        return type(self)(self.job, state)

    @cached_property
    def targets(self) -> list[Target]:
        return [Target(columns.own_name(self.target_column), tuple(self.state.get("classes", ())))]

    @property
    def metric_name(self) -> str:
        return "log_loss" if self.targets[0].classes else "rmse"

    def labels(self, frame: pd.DataFrame) -> Labels:
        classes = self.targets[0].classes
        task = "a value" if not classes else f"one of {len(classes)} classes"
        positive = f", of which {classes[1]} is the positive one" if len(classes) == 2 else ""
        notes = [f"{self.target_column} is taken for {task}{positive} (options.task)."]
        if unused := self.state["unused"]:
            notes.append(f"IDs, groups, free text and empty columns are not features: {', '.join(unused)}.")
        dates = [name for name in self.state["inputs"] if self.state["kinds"][name] == "time"]
        if dates and self.clock(frame[:1]) is None:
            notes.append(f"The folds ignore {dates[0]}. To score on later rows, set options.time.")
        return Labels(label_values(frame[self.target_column], classes)[:, None], notes=tuple(notes))

    def features(self, frame: pd.DataFrame, at: np.ndarray) -> FeatureSet:
        found: dict[str, np.ndarray] = {}
        inputs, unused = set(self.state["inputs"]), set(self.state["unused"])
        for name, kind in self.state["kinds"].items():
            names = date_names(name) if kind == "time" else [name]
            if name not in inputs:
                # The job's selection drops these, and must find them to do so. A file need not have them.
                if name not in unused or self._matches(name, "exclude"):
                    found |= dict.fromkeys(names, np.full(len(at), np.nan))
                continue
            column = frame[name].take(at)
            if kind == "time":
                found |= dict(zip(names, date_parts(column), strict=True))
            elif kind == "text":
                found[name] = self._levels[name].codes(column)
            else:
                found[name] = pd.to_numeric(column, errors="coerce").to_numpy(float)
        with np.errstate(over="ignore"):  # beyond float32 is infinite, and so missing
            return FeatureSet(list(found), np.stack(list(found.values()), axis=1, dtype=np.float32))

    @property
    def fold_kind(self) -> FoldKind:
        if self.time_column or self._order:
            return "walk_forward"
        return "grouped" if self.group_column else "stratified"

    @property
    def fold_count(self) -> int:
        """Rare levels need every row, so where it is cheap each model of a sparse table gets nine tenths."""
        pays = self.state and self._is_sparse and self.state["rows"] in _ROWS_FOR_TEN_FOLDS
        return 10 if pays and not self.job.folds.k and self.fold_kind == "stratified" else super().fold_count

    def params(self, model: str, rows: int, features: int) -> Params:
        return default_params(model, rows, features, self._is_sparse)

    def native(self, model: str) -> dict[str, Any]:
        cells = self.state["rows"], len(self.state["inputs"])
        return default_native(model, *cells, len(self.targets[0].classes), self._is_sparse, self.job)

    def variants(self) -> dict[str, dict[str, Any]]:
        return {title: {"options": {"encoding": encoding}} for encoding, title in ENCODINGS.items()}

    @property
    def native_categories(self) -> list[str]:
        return list(self.state["levels"]) if self.options.encoding == "native" else []

    @property
    def encoder(self) -> Encoder | None:
        encoding, categories = self.options.encoding, frozenset(self.state["levels"])
        if encoding in ("codes", "native") or not categories:
            return None
        budget = self.options.combinations if encoding == "combinations" else None
        return TargetEncoder(categories, budget, self.group_column, self.job.seed, self._is_sparse)

    @classmethod
    def simulate(cls, folder: Path, rows: int | None = None, seed: int = 0) -> dict[str, Any]:
        return write_quotes(folder, rows or 6_000, seed)

    @classmethod
    def suggest(cls, sample: pd.DataFrame, path: Path) -> dict[str, Any] | None:
        if len(sample.columns) < 2:
            return None
        test = path.with_name(path.name.replace("train", "test"))
        job = Job(name="init", recipe="tabular", data=[str(test)])
        others = [peek(test, Layout((), others="auto"), job, 1)] if test != path and test.is_file() else []
        return columns.suggest(sample, others)

    @cached_property
    def _levels(self) -> dict[str, Levels]:
        return {name: Levels.of(values) for name, values in self.state["levels"].items()}

    @property
    def _is_sparse(self) -> bool:
        many = sum(len(levels) >= MANY_LEVELS for levels in self.state["levels"].values())
        return self.options.encoding in ("target", "combinations") and 2 * many > len(self.state["inputs"])

    @property
    def _claimed(self) -> list[str | None]:
        return [self.time_column, self._order, self.group_column, *self.job.categorical]

    def _identifiers_by_file(self, frame: pd.DataFrame) -> list[str]:
        if self.options.id is False or frame[FILE].nunique() < 2:
            return []
        table = frame.drop(columns=[self.target_column, *BOOKKEEPING, *self._claimed], errors="ignore")
        return columns.identifiers_by_file(table, frame[FILE])

    def _identifiers(self, frame: pd.DataFrame) -> list[str]:
        if self.options.id is False:
            return []
        table = frame.drop(columns=[self.target_column, *BOOKKEEPING], errors="ignore")
        table = table[in_last_file(frame, table)]
        return columns.identifiers(table.drop(columns=self._claimed, errors="ignore"))

    def _found_id(self, frame: pd.DataFrame) -> str | None:
        return self.state["id"] if self.state else next(iter(self._identifiers(frame)), None)

    def _matches(self, name: str, setting: str) -> bool:
        return any(name == own or fnmatchcase(name, own) for own in getattr(self.job.features, setting))

    def _is_selected(self, name: str, kind: Kind) -> bool:
        return any(
            (not self.job.features.include or self._matches(own, "include"))
            and not self._matches(own, "exclude")
            for own in (date_names(name) if kind == "time" else [name])
        )
