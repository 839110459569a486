"""The job file's JSON Schema, made from the models that check it."""

from typing import Any

from foldcast.job import Job
from foldcast.recipes import RECIPES, recipe_class


def job_schema() -> dict[str, Any]:
    schema = Job.model_json_schema()
    del schema["properties"]["file"]
    schema["properties"]["recipe"]["enum"] = list(RECIPES)
    by_recipe = [
        {
            "if": {"properties": {"recipe": {"const": name}}},
            "then": {"properties": {"options": recipe_class(name).Options.model_json_schema()}},
        }
        for name in RECIPES
    ]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema | {"allOf": by_recipe}
