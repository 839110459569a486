"""Writes a recipe's simulated data, with a job file for it."""

import json
from pathlib import Path

from foldcast.recipes import recipe_class

NOTICE = "Simulated data. Its scores say nothing about any real market."


def write_simulation(recipe: str, folder: Path, rows: int | None = None, seed: int = 0) -> Path:
    """Returns the job file. One that is already there is kept."""
    folder.mkdir(parents=True, exist_ok=True)
    settings = recipe_class(recipe).simulate(folder, rows, seed)
    job = folder / "job.yaml"
    if not job.exists():
        lines = [f"# {NOTICE}", f"name: simulated-{recipe}", f"recipe: {recipe}", "simulated: true"]
        lines += [f"{key}: {json.dumps(value)}" for key, value in settings.items()]
        job.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return job
