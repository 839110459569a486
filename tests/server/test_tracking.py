import asyncio
import random
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import pytest

import foldcast
from foldcast.server.tracking import import_prefect, tracking

COMMAND = """
import sys
from foldcast.errors import DataError, FoldcastError
from foldcast.server.tracking import tracking

assert "prefect" not in sys.modules
with tracking():
    from prefect import flow, get_run_logger, task
    from prefect.artifacts import create_markdown_artifact

    @task
    def step(number):
        if number == 0:
            get_run_logger().info("100% on its way")
        if sys.argv[1] == "refuse":
            raise DataError("bars.csv: no rows.")
        if sys.argv[1] == "hang":
            print("hanging", flush=True)
            sys.stdin.readline()
            sys.argv[1] = "finish"

    @flow
    def work():
        for number in range(25):
            step(number)
        create_markdown_artifact("done", key="note")

    try:
        work()
    except FoldcastError as error:
        print(error, file=sys.stderr)
"""


@pytest.fixture
def command(user_env, tmp_path):
    started = []

    def start(mode="finish"):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | {"text": True}
        started.append(
            psutil.Popen([sys.executable, "-c", COMMAND, mode], env=user_env, cwd=tmp_path, **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            if process.poll() is None:
                process.kill()


def test_a_command_records_everything_and_prints_only_its_progress(command, recorded, user_env, own_home):
    assert command().communicate() == ("", "100% on its way\n")

    assert recorded("SELECT state_name FROM flow_run") == [("Completed",)]
    assert recorded("SELECT state_name, count(*) FROM task_run GROUP BY 1") == [("Completed", 25)]
    assert recorded("SELECT key FROM artifact") == [("note",)]
    assert ("100% on its way",) in recorded("SELECT message FROM log")
    assert recorded("SELECT count(*) FROM events WHERE event LIKE '%-run.Completed'") == [(26,)]
    assert not list(Path(user_env["HOME"]).iterdir())
    assert stat.S_IMODE((own_home / "prefect" / "password").stat().st_mode) == 0o600


def test_a_users_fault_shows_no_traceback_in_the_terminal_or_the_ui(command, recorded):
    assert command("refuse").communicate() == ("", "100% on its way\nbars.csv: no rows.\n")

    logs = "\n".join(message for (message,) in recorded("SELECT message FROM log"))
    assert "bars.csv: no rows." in logs
    assert "Traceback" not in logs


def test_the_embedded_server_is_locked_down_shared_when_nested_and_gone_afterwards(own_home):
    called = []
    with tracking(lambda: called.append("outer")):
        from prefect.settings import get_current_settings

        api = get_current_settings().api.url
        with tracking(lambda: called.append("inner")):
            assert get_current_settings().api.url == api
        password = tuple((own_home / "prefect" / "password").read_text().strip().split(":"))
        elsewhere = {"Origin": "http://elsewhere.test"}
        assert api.startswith("http://127.0.0.1:")
        assert httpx.get(f"{api}/hello").status_code == 401
        assert httpx.post(f"{api}/flows/", json={"name": "x"}, auth=password).status_code == 403
        answer = httpx.get(f"{api}/hello", auth=password, headers=elsewhere)
        assert answer.status_code == 200
        assert "access-control-allow-origin" not in answer.headers

    assert called == ["outer", "inner"]
    assert get_current_settings().api.url != api
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{api}/health")


def test_a_request_that_the_server_fails_ends_in_a_sentence(server):
    from prefect.client.orchestration import get_client

    failure = pytest.raises(foldcast.FoldcastError, match=r"could not record the run .*422")
    with failure, tracking(), get_client(sync_client=True) as client:
        client.request("POST", "/flow_runs/", json={})


@pytest.mark.slow
def test_an_unreachable_server_is_named(command, user_env):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = user_env["PREFECT_API_URL"] = f"http://127.0.0.1:{silent.getsockname()[1]}/api"
        assert f"is {url}, but it cannot be reached" in command().communicate()[1]


@pytest.mark.slow
def test_the_active_profile_is_followed_unless_the_variable_is_empty(command, user_env):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/api"
        profiles = Path(user_env["HOME"], ".prefect", "profiles.toml")
        profiles.parent.mkdir()
        profiles.write_text(f'active = "desk"\n[profiles.desk]\nPREFECT_API_URL = "{url}"\n')
        assert f"is {url}, but it cannot be reached" in command().communicate()[1]
        user_env["PREFECT_API_URL"] = ""
        assert command().communicate() == ("", "100% on its way\n")
    assert list(profiles.parent.iterdir()) == [profiles]


@pytest.mark.slow
def test_a_notebook_can_track_again_and_again_in_different_homes(own_home, recorded, monkeypatch):
    import_prefect()
    from prefect import flow, task

    step = task(lambda: None, name="step")
    work = flow(lambda: step(), name="work")
    other = own_home.with_name("other")

    async def cell():
        for home in (own_home, other, own_home):
            monkeypatch.setenv("FOLDCAST_HOME", str(home))
            with tracking():
                work()

    asyncio.run(cell())

    assert recorded("SELECT state_name FROM task_run") == [("Completed",)] * 2
    assert recorded("SELECT state_name FROM task_run", other) == [("Completed",)]


@pytest.mark.slow
def test_commands_share_a_new_database_at_once(command, recorded):
    for process in [command(), command(), command()]:
        assert process.communicate() == ("", "100% on its way\n")

    assert recorded("SELECT state_name, count(*) FROM task_run GROUP BY 1") == [("Completed", 75)]


@pytest.mark.slow
def test_only_a_killed_run_is_marked_crashed_and_its_server_ends(command, recorded, eventually, gone):
    hanging = command("hang")
    assert hanging.stdout.readline() == "hanging\n"
    command().wait()
    assert recorded("SELECT state_name FROM flow_run ORDER BY created") == [("Running",), ("Completed",)]

    [server] = hanging.children()
    hanging.kill()
    eventually(lambda: gone(server))
    command().wait()

    assert recorded("SELECT state_name FROM flow_run ORDER BY created")[0] == ("Crashed",)
    assert recorded("SELECT count(*) FROM task_run WHERE state_name != 'Completed'") == [(1,)]
    assert recorded("SELECT count(*) FROM task_run WHERE state_name = 'Crashed'") == [(1,)]


@pytest.mark.slow
def test_kills_while_the_database_is_created_do_no_harm(command, recorded, eventually):
    moments = random.Random(0)
    for _ in range(4):
        process = command("hang")
        [server] = eventually(process.children)
        time.sleep(moments.uniform(0, 0.1))
        server.kill()
        process.kill()

    assert command().communicate() == ("", "100% on its way\n")
    assert recorded("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.slow
def test_a_command_outlives_the_start_and_the_stop_of_serve(command, serve, small_job, recorded, eventually):
    job = small_job()
    before = command("hang")
    assert before.stdout.readline() == "hanging\n"
    first, api = serve(job)
    during = command("hang")
    assert during.stdout.readline() == "hanging\n"
    assert not during.children()

    first.terminate()
    first.wait()
    eventually(during.children)
    second, _ = serve(job, port=httpx.URL(api.origin).port)
    assert not during.children()
    second.terminate()
    second.wait()

    for process in (before, during):
        process.communicate("go on\n")
        assert process.returncode == 0
    assert recorded("SELECT state_name FROM flow_run") == [("Completed",)] * 2
    assert recorded("SELECT state_name, count(*) FROM task_run GROUP BY 1") == [("Completed", 50)]
