import pkgutil
from pathlib import Path

from ruamel.yaml import YAML

import foldcast.flows
from foldcast.job import Schedule
from foldcast.server.deployments import FLOWS, entrypoint, load_flow


def test_every_flow_is_deployed_under_its_own_name_and_takes_the_job_first():
    assert set(FLOWS) == {module.name for module in pkgutil.iter_modules(foldcast.flows.__path__)}
    for name in FLOWS:
        flow = load_flow(entrypoint(name))
        assert flow.name == name
        assert flow.parameters.required == ["job"]


def test_every_schedule_of_the_job_file_is_followed():
    assert set(filter(None, FLOWS.values())) == set(Schedule.model_fields) - {"timezone"}


def test_prefect_yaml_deploys_the_same_flows():
    project = YAML(typ="safe").load(Path(__file__).parents[2] / "prefect.yaml")
    assert [entry["entrypoint"] for entry in project["deployments"]] == list(map(entrypoint, FLOWS))
