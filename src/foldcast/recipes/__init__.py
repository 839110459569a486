"""The register of recipes. A recipe's module is imported only when a job needs it."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldcast.job import Job
    from foldcast.recipes.base import Recipe

RECIPES = {
    "crypto": "foldcast.recipes.crypto.recipe:Crypto",
    "orderbook": "foldcast.recipes.orderbook.recipe:OrderBook",
    "volume": "foldcast.recipes.volume.recipe:Volume",
    "tabular": "foldcast.recipes.tabular.recipe:Tabular",
}


def recipe_class(name: str) -> type[Recipe]:
    module, _, attribute = RECIPES[name].partition(":")
    return getattr(import_module(module), attribute)


def recipe_for(job: Job, state: Mapping[str, Any] | None = None) -> Recipe:
    return recipe_class(job.recipe)(job, state)
