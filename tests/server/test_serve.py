import json
import re
import shutil
import signal
import socket
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from foldcast.cli.serve import serve as serve_command
from foldcast.errors import FoldcastError, JobError
from foldcast.jobfile import load_job
from foldcast.server import serving

ENDLESS = {"models": ["catboost"], "params": {"rounds": 1_000_000, "patience": 0}}


def report_links(api, run):
    return re.findall(r"http://127[^\s)\"\\]+\.html", json.dumps(api.of_run("artifacts", run)))


def fitting(api, run):
    return any(
        "fold" in task["name"] and task["state_name"] == "Running" for task in api.of_run("task_runs", run)
    )


def soon(seconds):
    """A schedule that fires at these distances from now, and not again for a month."""
    times = [datetime.now(UTC) + timedelta(seconds=second) for second in seconds]
    return [{"schedule": {"cron": f"{t.minute} {t.hour} {t.day} * * {t.second}"}} for t in times]


def test_two_jobs_of_one_name_are_refused(own_home, tmp_path):
    jobs = [tmp_path / "a.yaml", tmp_path / "b.yaml"]
    for path in jobs:
        path.write_text("{name: spot, recipe: crypto, data: bars}")
    with pytest.raises(JobError, match=r"b\.yaml: .*a\.yaml is also named 'spot'"):
        serving.serve([load_job(path) for path in jobs], 0, print)


def test_a_port_in_use_is_named(own_home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(FoldcastError, match=f"Cannot listen on port {port} .* --port"):
            serving.serve([], port, print)


def test_serve_needs_a_job():
    assert CliRunner().invoke(serve_command, []).exit_code == 2


@pytest.mark.slow
def test_a_schedule_fires_and_its_run_has_artifacts_behind_the_password(
    serve, small_job, eventually, user_env
):
    process, api = serve(small_job(schedule={"retrain": "* * * * * */15"}))

    first = eventually(lambda: api.runs("retrain/spot"))[0]["id"]
    assert eventually(lambda: api.ended(first))["name"] == "Completed"
    eventually(lambda: "Unchanged" in [run["state_name"] for run in api.runs("retrain/spot")])

    links = report_links(api, first)
    assert links
    for link in links:
        assert httpx.get(link).status_code == 401
        assert httpx.get(link, auth=("", api.password)).status_code == 200
    assert httpx.get(f"{api.origin}/api/flow_runs/{first}").status_code == 401
    listening = [c.laddr for p in process.children(True) for c in p.net_connections() if c.status == "LISTEN"]
    assert [f"http://{ip}:{port}" for ip, port in listening] == [api.origin]
    assert not list(Path(user_env["HOME"]).glob(".prefect"))


@pytest.mark.slow
def test_commands_show_in_the_ui_whether_or_not_serve_was_up(serve, launch, small_job, eventually):
    job = small_job()
    assert launch("foldcast", "validate", job).wait() == 0
    _, api = serve(job)
    assert launch("foldcast", "validate", job).wait() == 0
    second = launch("foldcast", "serve", job, "--port", 0, stderr=subprocess.PIPE)

    runs = api.call("/flow_runs/filter", {})
    assert [run["state_name"] for run in runs] == ["Completed", "Completed"]
    for run in runs:
        assert api.of_run("task_runs", run["id"])
        link = report_links(api, run["id"])[0]
        assert link.startswith(api.origin)
        assert httpx.get(link, auth=("", api.password)).status_code == 200
    assert "already running" in second.communicate()[1]


@pytest.mark.slow
def test_downtime_leaves_one_catch_up_run_and_every_manual_one(serve, small_job, eventually):
    job = small_job()
    process, api = serve(job)
    process.suspend()
    last = datetime.now(UTC) + timedelta(seconds=15)
    deployment = api.deployment("validate/spot")["id"]
    api.call(f"/deployments/{deployment}", {"schedules": soon([12, 13, 14, 15])}, "PATCH")
    manual = api.start("validate/spot")
    eventually(lambda: datetime.now(UTC) > last)
    process.kill()
    process.wait()

    _, api = serve(job)
    eventually(lambda: all(api.ended(run["id"]) for run in api.runs("validate/spot")))

    runs = api.runs("validate/spot")
    assert runs[0]["id"] == manual
    assert [run["state_name"] for run in runs] == ["Completed", "Skipped", "Skipped", "Skipped", "Completed"]
    assert [run["run_count"] for run in runs] == [1, 0, 0, 0, 1]


@pytest.mark.slow
def test_a_manual_run_waits_and_a_fit_can_be_cancelled_or_stopped(
    serve, small_job, eventually, gone, recorded
):
    process, api = serve(small_job(**ENDLESS))
    first, second = api.start("retrain/spot"), api.start("retrain/spot")
    eventually(lambda: fitting(api, first))
    assert api.state(second)["name"] == "AwaitingConcurrencySlot"

    api.call(f"/flow_runs/{first}/set_state", {"state": {"type": "CANCELLING"}})
    assert eventually(lambda: api.ended(first))["name"] == "Cancelled"
    eventually(lambda: fitting(api, second))

    children = process.children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0
    assert all(map(gone, children))
    assert recorded("SELECT state_name FROM flow_run ORDER BY created") == [("Cancelled",), ("Crashed",)]
    assert recorded("SELECT count(*) FROM task_run WHERE state_name = 'Running'") == [(0,)]


@pytest.mark.slow
def test_sigkill_leaves_no_orphan_and_a_restart_marks_the_run_crashed(serve, small_job, eventually, gone):
    job = small_job(**ENDLESS)
    process, api = serve(job)
    api.call(f"/deployments/{api.deployment('predict/spot')['id']}/pause_deployment", {})
    run = api.start("retrain/spot")
    eventually(lambda: fitting(api, run))

    children = process.children(recursive=True)
    process.kill()
    eventually(lambda: all(map(gone, children)))
    _, api = serve(job)

    assert api.state(run)["name"] == "Crashed"
    assert api.deployment("predict/spot")["paused"]


@pytest.mark.slow
def test_a_failure_names_its_cause_on_another_server(serve, small_job, eventually, tmp_path):
    _, api = serve(small_job("host"))
    theirs = {"PREFECT_API_URL": f"{api.origin}/api", "PREFECT_API_AUTH_STRING": api.password}
    job = small_job(data=str(tmp_path / "nowhere.csv"))
    _, reports = serve(job, env=theirs | {"FOLDCAST_HOME": str(tmp_path / "guest")})

    run = api.start("validate/spot")
    state = eventually(lambda: api.ended(run))

    assert state["type"] == "FAILED"
    assert "nowhere.csv" in state["message"]
    assert httpx.get(f"{reports.origin}/reports/").status_code == 401
    assert httpx.get(f"{reports.origin}/api/health").status_code == 404


@pytest.mark.slow
def test_a_process_worker_runs_prefect_yaml_and_skips_a_backlog(
    serve, launch, small_job, eventually, tmp_path
):
    _, api = serve(small_job("host"))
    project = tmp_path / "project"
    shutil.copytree(small_job("example-crypto").parent, project / "examples" / "crypto")
    (project / "prefect.yaml").write_text((Path(__file__).parents[2] / "prefect.yaml").read_text())
    env = {
        "PREFECT_API_URL": f"{api.origin}/api",
        "PREFECT_API_AUTH_STRING": api.password,
        "PREFECT_WORKER_QUERY_SECONDS": "1",
        "PREFECT_WORKER_PREFETCH_SECONDS": "1",
    }
    worker = ["worker", "start", "--pool", "foldcast", "--type", "process", "--limit", 1]
    assert launch("prefect", *worker, "--run-once", env=env).wait() == 0
    assert launch("prefect", "--no-prompt", "deploy", "--all", env=env, cwd=project).wait() == 0

    for flow in ("validate", "retrain", "predict", "monitor"):
        deployment = api.deployment(f"{flow}/example-crypto")
        assert deployment["schedules"][0]["schedule"]["cron"]
        assert deployment["global_concurrency_limit"]["limit"] == 1
        times = soon([12, 13]) if flow == "validate" else []
        api.call(f"/deployments/{deployment['id']}", {"schedules": times}, "PATCH")
    last = datetime.now(UTC) + timedelta(seconds=13)
    retrain = api.start("retrain/example-crypto")
    eventually(lambda: datetime.now(UTC) > last)
    launch("prefect", *worker, env=env)

    assert eventually(lambda: api.ended(retrain))["name"] == "Completed"
    backlog = [run["id"] for run in api.runs("validate/example-crypto")[:2]]
    assert [eventually(lambda run=run: api.ended(run))["name"] for run in backlog] == ["Skipped", "Completed"]
