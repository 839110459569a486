"""Proves the seam: a new recipe is one module, its suite and one registration."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd

import foldcast
from foldcast.job import Params
from foldcast.reading import Column, Layout
from foldcast.recipes import RECIPES
from foldcast.recipes.base import DAY, FeatureSet, Labels, Recipe, Target
from foldcast.rules import finite, present


class Load(Recipe):
    """Tomorrow's load, from today's."""

    layout = Layout((Column("day", "time", echo=True), Column("load")), key=("day",))
    label_columns, targets, metric_name = (), (Target("tomorrow"),), "rmse"
    time_column, step, horizon = "day", DAY, 1

    def rules(self, frame):
        return [*present(["day", "load"]), *finite(["load"])]

    def labels(self, frame):
        return Labels(frame[["load"]].shift(-1).to_numpy(), self.clock(frame) + DAY)

    def features(self, frame, at):
        return FeatureSet(["load"], frame[["load"]].to_numpy(np.float32)[at])

    def params(self, model, rows, features):
        return Params(rounds=30, depth=2)

    @classmethod
    def simulate(cls, folder, rows=None, seed=0):
        load = pd.Series(np.random.default_rng(seed).normal(size=rows)).ewm(alpha=0.2).mean()
        days = pd.date_range("2020-01-01", periods=rows)
        pd.DataFrame({"day": days, "load": load}).to_csv(folder / "train.csv", index=False)
        return {"data": "train.csv"}

    @classmethod
    def suggest(cls, sample, path):
        return {} if "load" in sample else None


def test_a_new_recipe_runs_through_every_flow(server, simulated_job, monkeypatch):
    suite = SimpleNamespace(feed_suites=lambda recipe, good: [])
    monkeypatch.setitem(sys.modules, "load_recipe", SimpleNamespace(Load=Load))
    monkeypatch.setitem(sys.modules, "foldcast.expectations.load", suite)
    monkeypatch.setitem(RECIPES, "load", "load_recipe:Load")
    job = simulated_job("load", rows=600, params={}, models=["lightgbm"])

    outcome = foldcast.retrain(job)
    assert outcome.interval[1] < outcome.scores["naive"][0]
    Load.simulate(job.parent, rows=900)
    assert foldcast.publish(job).rows == 301
    assert foldcast.monitor(job).health.live.value < outcome.scores["naive"][0]
    assert foldcast.retrain(job).promoted
    assert foldcast.tune(job, trials=2).report.exists()
    assert foldcast.compare(job).report.exists()
