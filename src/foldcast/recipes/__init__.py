"""The register of recipes. A recipe's module is imported only when a job needs it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from foldcast.recipes.base import Recipe

RECIPES = {
    "crypto": "foldcast.recipes.crypto.recipe:Crypto",
}


def recipe_class(name: str) -> "type[Recipe]":
    module, _, attribute = RECIPES[name].partition(":")
    return getattr(import_module(module), attribute)
