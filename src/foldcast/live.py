"""Forecasts for a live feed, one time step after another."""

import numpy as np
import pandas as pd

from foldcast.features import reach
from foldcast.forecaster import Forecaster
from foldcast.jobfile import JobLike, load_job
from foldcast.predicting import Data, predict_rows, sound_rows
from foldcast.reading import read_rows
from foldcast.store import Store


class Live:
    """Loads the champion once, and remembers just the look-back of what it has been given.

    The first step takes its context from `history`, or else from the job's own data. Forecasts are those
    of `foldcast.predict`, and enter no ledger. An object is for one thread.
    """

    def __init__(self, job: JobLike, history: Data | None = None, version: str | None = None) -> None:
        spec = load_job(job)
        store = Store(spec.name)
        self._forecaster = Forecaster(store.version(version) if version else store.champion(), spec)
        self._forecaster.load()
        self._recipe = self._forecaster.recipe
        self._layout = self._recipe.input_layout
        self._context: pd.DataFrame | None = None
        self._previous = np.empty(0, dtype=np.int64)
        if history is not None:
            self._context = sound_rows(self._recipe, read_rows(history, self._layout, self._recipe.job).frame)

    @property
    def version(self) -> str:
        return self._forecaster.version.name

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """One forecast for each of the step's rows, in their order and under their index."""
        table = read_rows(rows, self._layout, self._recipe.job)
        prediction = predict_rows(self._forecaster, table.frame, self._context)
        if prediction.context is not None and prediction.clock is not None:
            self._remember(prediction.context, prediction.clock)
        assert table.echo is not None
        return prediction.frame(self._forecaster, table.echo).set_axis(rows.index)

    def _remember(self, context: pd.DataFrame, clock: np.ndarray) -> None:
        # What the previous step needed is kept as well, so one stray timestamp does not wipe the memory.
        recent = np.append(self._previous, clock)
        bounds = [recent.min() - reach(self._recipe), recent.max() + reach(self._recipe)]
        first, last = np.searchsorted(self._recipe.clock(context), bounds)  # type: ignore[arg-type]
        self._context, self._previous = context.iloc[first:last], clock
