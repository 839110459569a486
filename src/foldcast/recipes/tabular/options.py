from typing import Literal, Self

from pydantic import Field, model_validator

from foldcast.job import Section

Task = Literal["binary", "multiclass", "regression"]
ENCODINGS = {
    "codes": "label-codes",
    "target": "target-encoding",
    "combinations": "combinations",
    "native": "catboost-native",
}
"""Each with its name on a leaderboard."""


class Options(Section):
    task: Task | None = None
    """What the target is. By default text, or at most 10 whole numbers, are classes."""
    positive: str | bool | None = None
    """Of two classes, the one whose probability is predicted. By default the one that sorts last."""
    id: str | Literal[False] | None = None
    """The column that identifies a row. By default it is looked for; false takes none."""
    time: str | None = None
    """A column of dates or times. Folds then walk forward."""
    order: str | None = None
    """In place of time: a column of whole numbers, such as a year or a period."""
    group: str | None = None
    """A column whose equal values stay in one fold."""
    encoding: Literal["combinations", "target", "codes", "native"] = "combinations"
    """Target encoding with combinations and counts, plain target encoding, label codes, or CatBoost's own."""
    combinations: int = Field(48, ge=0, le=500)
    """The most combinations of categories to encode."""

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if self.time and self.order:
            raise ValueError("give only one of time and order")
        return self
