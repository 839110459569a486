import json
import re
import shlex
from pathlib import Path
from typing import get_args

import jsonschema
import pandas as pd
import pytest
from ruamel.yaml import YAML

import foldcast
from foldcast.cli import main
from foldcast.job import Job
from foldcast.recipes import RECIPES, recipe_class, recipe_for
from foldcast.schema import job_schema

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "benchmarks" / "README.md"]
SCHEMA = json.loads((ROOT / "docs" / "job.schema.json").read_text())
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("foldcast ")]


def keys(model, prefix=""):
    for name, field in model.model_fields.items():
        key, hints = prefix + (field.alias or name), (field.annotation, *get_args(field.annotation))
        inner = next((hint for hint in hints if hasattr(hint, "model_fields")), None)
        if inner and getattr(field.annotation, "__origin__", None) is not list:
            yield from keys(inner, f"{key}.")
        elif not field.exclude:
            yield key


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "yaml")], ids=lambda page: page.name)
def test_job_files_in_the_docs_load_and_fit_the_schema(page, tmp_path):
    recipe = page.stem if page.stem in RECIPES else "crypto"
    for text in blocks(page, "yaml"):
        if text.startswith("# in the job file"):
            text += f"name: page\nrecipe: {recipe}\n" + ("" if "exchange:" in text else "data: rows.csv\n")
            text += "target: y\n" if recipe == "tabular" else ""
        (tmp_path / "job.yaml").write_text(text)
        assert recipe_for(foldcast.load_job(tmp_path / "job.yaml")).layout.columns
        jsonschema.validate(json.loads(json.dumps(YAML(typ="safe").load(text), default=str)), SCHEMA)


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_recipe_has_an_example_job_and_a_page_with_its_options(recipe):
    assert recipe_for(foldcast.load_job(ROOT / "examples" / recipe / "job.yaml")).job.simulated
    page = (ROOT / "docs" / "recipes" / f"{recipe}.md").read_text()
    assert [name for name in recipe_class(recipe).Options.model_fields if name not in page] == []


def test_the_job_page_and_the_schema_follow_the_models():
    page = (ROOT / "docs" / "job.md").read_text()
    assert [key for key in keys(Job) if f"`{key}`" not in page] == []
    assert job_schema() == SCHEMA


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings], link


def test_every_command_in_the_docs_parses():
    shown = [command for page in PAGES for command in commands(page)]
    for name, *arguments in shown:
        main.commands[name].make_context(name, arguments)
    assert {"init", "retrain", "predict", "serve", "tune", "compare"} <= {name for name, *_ in shown}


@pytest.fixture
def workspace(simulated_job, monkeypatch):
    job = simulated_job(rows=4000, models=["lightgbm"])
    monkeypatch.chdir(job.parent)
    return job


def test_the_commands_for_validating_and_operating_run_as_shown(cli, workspace):
    for command in commands("docs/validation.md") + commands("docs/operating.md"):
        result = cli(*command)
        assert result.exit_code == 0, (command, result.stderr)
    assert len(pd.read_csv("forecasts.csv")) == len(pd.read_parquet("test.parquet"))


def test_the_readmes_way_from_files_to_a_forecast_runs_as_shown(cli, workspace):
    workspace.unlink()
    Path("bars").mkdir()
    pd.read_parquet("train.parquet").to_csv("bars/bars.csv", index=False)
    pd.read_parquet("test.parquet").to_csv("new.csv", index=False)
    for command in commands("README.md"):
        if command[0] != "serve":  # which has tests of its own, as it never returns
            assert cli(*command).exit_code == 0, command
    assert set(pd.read_csv("forecasts.csv")["status"]) == {"ok"}


def test_the_python_examples_run_with_the_custom_feature_shown(server, workspace):
    Path("signals.py").write_text(blocks("docs/job.md", "python")[0])
    [custom] = [YAML(typ="safe").load(text) for text in blocks("docs/job.md", "yaml") if "signals" in text]
    workspace.write_text(json.dumps(json.loads(workspace.read_text()) | custom))
    names = {}
    exec("".join(blocks("docs/python.md", "python")), names)
    assert names["step"]["Target"].tolist() == pytest.approx(names["forecasts"]["Target"][54:60].tolist())
