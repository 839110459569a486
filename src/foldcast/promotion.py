"""Decides whether a new version replaces the champion.

One new day is too noisy to judge by, so the two are compared on all the out-of-fold rows they share.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldcast.bootstrap import Score
from foldcast.champion import crown
from foldcast.errors import StoreError
from foldcast.evaluation import BLEND, blocks_for
from foldcast.forecaster import Forecaster
from foldcast.job import Job
from foldcast.recipes import recipe_for
from foldcast.recipes.base import Recipe
from foldcast.rows import ID, WEIGHT, take
from foldcast.store import Store, Version

_FEWEST_SHARED = 100
_RELABELLED = 0.02
"""The share of shared rows with another label, from which both are also scored on the champion's labels."""


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str
    rival: str | None = None
    """The champion at the time."""
    gain: Score | None = None
    """The challenger's score less the champion's on their shared rows, signed so that more is better."""


def serving_champion(job: Job) -> Version | None:
    """The champion, if there is one. Raises `StoreError` if it cannot forecast."""
    store = Store(job.name)
    if not store.reign().champion:
        return None
    champion = store.champion()
    champion.verify()
    Forecaster(champion, job)
    return champion


def decide_and_apply(job: Job, challenger: Version) -> Decision:
    store = Store(job.name)
    with store.lock("champion"):
        reign, champion, fault = store.reign(), None, None
        try:
            champion = store.champion() if reign.champion else None
            serving_champion(job)
        except StoreError as error:
            fault = f"the champion cannot serve: {error}"
        decision = decide(challenger, champion, reign.held, fault)
        if decision.promoted:
            crown(store, challenger.name)
    return decision


def decide(
    challenger: Version, champion: Version | None, held: bool = False, fault: str | None = None
) -> Decision:
    """Fresher wins, unless it is significantly worse than the champion or than the naive baseline.

    A champion with a `fault` is not compared by score. The other grounds for holding back still count.
    """
    new = challenger.manifest
    if champion is None and fault:
        return Decision(True, f"Promoted, because {fault}")
    if champion is None:
        unproven = new["leaky"] or not (new["skill"]["low"] or 0) > 0
        return Decision(
            True, "Promoted as the first model" + (", with no evidence of skill." if unproven else ".")
        )
    old, name = champion.manifest, champion.name

    def held_back(why: str, gain: Score | None = None) -> Decision:
        reason = f"Held back: {why}. {name} stays; `foldcast promote` overrides this."
        return Decision(False, f"{reason} But {fault}" if fault else reason, name, gain)

    if held:
        return held_back(f"the rollback to {name} holds until you lift it")
    if new["leaky"]:
        return held_back("its score is leaky, so it cannot be compared")
    recipe, old_recipe = _recipe(challenger), _recipe(champion)
    if recipe.task != old_recipe.task:
        return held_back("it forecasts something else: another target, horizon or kind of class")
    if None not in (ends := (new["data"]["last_clock"], old["data"]["last_clock"])) and ends[0] < ends[1]:
        return held_back(
            f"its data ends at {new['data']['last']}, before the champion's {old['data']['last']}"
        )
    if (new["skill"]["high"] or 0) < 0:
        return held_back("it is significantly worse than the naive baseline")
    if fault:
        return Decision(True, f"Promoted, because {fault}", name)
    if old["leaky"]:
        return Decision(True, f"Promoted: its score is honest, and that of {name} was leaky.", name)

    fresh, reigning = _shared_rows(challenger, champion)
    if len(fresh) < _FEWEST_SHARED:
        sign = recipe.metric.sign
        best, worst = (
            (new["score"]["high"], old["score"]["low"])
            if sign > 0
            else (new["score"]["low"], old["score"]["high"])
        )
        if None not in (best, worst) and sign * best < sign * worst:
            return held_back("it shares no rows with the champion, and its whole interval is worse")
        return Decision(
            True, f"Promoted: it shares no rows with {name}, and its own score is no worse.", name
        )
    # Each is first scored on its own labels. Were it the challenger's alone, corrupt ones would sink both.
    gain = _paired_gain(recipe, fresh, old_recipe, reigning)
    compared = f"on {len(fresh):,} shared rows its gain over {name} is {gain}"
    if gain.high < 0:
        return held_back(f"{compared}, which is significantly worse", gain)
    # Corrupt labels can also be easier to predict than true ones.
    labels = [target.name for target in recipe.targets]
    if (
        recipe.targets == old_recipe.targets
        and (share := _differing(fresh[labels], reigning[labels])) > _RELABELLED
    ):
        on_old = _paired_gain(recipe, fresh.assign(**reigning[labels]), old_recipe, reigning)
        if on_old.high < 0:
            changed = f"{share:.0%} of the labels have changed, and on the old ones its gain is {on_old}"
            return held_back(f"{changed}, which is significantly worse", on_old)
    finding = "significantly better" if gain.low > 0 else "not significantly worse"
    return Decision(True, f"Promoted: {compared}, so it is {finding}.", name, gain)


def _recipe(version: Version) -> Recipe:
    return recipe_for(Job.model_validate(version.manifest["job"]), version.manifest["state"])


def _shared_rows(challenger: Version, champion: Version) -> tuple[pd.DataFrame, pd.DataFrame]:
    new, old = (pd.read_parquet(version.file("oof.parquet")) for version in (challenger, champion))
    _, in_new, in_old = np.intersect1d(new[ID], old[ID], return_indices=True)
    return take(new, in_new), take(old, in_old)


def _differing(new: pd.DataFrame, old: pd.DataFrame) -> float:
    """The share of labels that differ by more than rounding. One that either lacks does not count."""
    return float(((new - old).abs() > 1e-3 * old.std()).to_numpy().mean())


def _paired_gain(recipe: Recipe, new: pd.DataFrame, old_recipe: Recipe, old: pd.DataFrame) -> Score:
    blocks, gains = blocks_for(recipe, new), []
    for targets in zip(recipe.targets, old_recipe.targets, strict=True):
        rows = np.flatnonzero(
            new[targets[0].name].notna().to_numpy() & old[targets[0].name].notna().to_numpy()
        )
        fresh, reigning = (
            blocks.resample(
                recipe.metric,
                frame[target.name].to_numpy()[rows],
                frame[target.forecast_columns(BLEND)].to_numpy()[rows],
                new[WEIGHT].to_numpy()[rows],
                rows,
            )
            for frame, target in zip((new, old), targets, strict=True)
        )
        gains.append(recipe.metric.sign * (fresh - reigning))
    return blocks.interval(np.mean(gains, axis=0))
