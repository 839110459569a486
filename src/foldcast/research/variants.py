"""Named overrides of a job, and how much of the job's work each can share."""

from collections.abc import Mapping, Sequence
from typing import Any

from foldcast.errors import JobError
from foldcast.job import Job
from foldcast.jobfile import override
from foldcast.recipes import recipe_for
from foldcast.recipes.base import Recipe

ALL = "all"
_AFTER_FEATURES = {"params", "native", "models", "blend", "folds", "neutralise", "device", "cores", "cluster"}
_AFTER_READING = _AFTER_FEATURES | {"features", "per_series", "seed", "options"}


def choose_variants(recipe: Recipe, asked: Sequence[str]) -> dict[str, Job]:
    """The job's own variants, and those of the recipe's that are `asked` for."""
    job = recipe.job
    offered = recipe.variants() | job.compare.variants
    names = [*job.compare.variants, *(offered if ALL in asked else []), *(n for n in asked if n != ALL)]
    if unknown := [name for name in names if name not in offered]:
        choice = f"Choose from {', '.join(map(repr, [*offered, ALL]))}, or add" if offered else "Add"
        raise JobError(f"{job.source}: there is no variant {unknown[0]!r}. {choice} it to compare.variants.")
    return {name: _varied(job, name, offered[name]) for name in names}


def shares_features(job: Job, variant: Job) -> bool:
    return _changed(job, variant) <= _AFTER_FEATURES


def shares_rows(job: Job, variant: Job) -> bool:
    """Whether the variant would read the same table."""
    return _changed(job, variant) <= _AFTER_READING and recipe_for(job).layout == recipe_for(variant).layout


def _changed(job: Job, variant: Job) -> set[str]:
    return {key for key in Job.model_fields if getattr(job, key) != getattr(variant, key)}


def _varied(job: Job, name: str, changes: Mapping[str, Any]) -> Job:
    try:
        if fixed := sorted({"name", "recipe"} & changes.keys()):
            raise JobError(f"{job.source}: a variant cannot change {fixed[0]!r}. Remove it.")
        variant = override(job, changes)
        recipe_for(variant)
    except JobError as error:
        raise JobError(str(error).replace(f"{job.source}: ", f"{job.source}: variant {name!r}: ")) from None
    return variant
