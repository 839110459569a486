import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import pandas as pd
import psutil
import pytest

import foldcast
from foldcast.store import Store

FITS = 9


@pytest.fixture(scope="module")
def make_job(simulated_job):
    return lambda **settings: simulated_job(rows=30_000, params={"rounds": 60}, **settings)


@pytest.fixture(scope="module")
def on_threads(server, make_job):
    job = make_job()
    foldcast.retrain(job)
    return forecasts(job)


@pytest.fixture
def dask_cluster(tmp_path):
    """dask_cluster(host) starts a scheduler and two workers, and returns its address and the processes."""
    from distributed import Client

    def start(host="127.0.0.1"):
        file = tmp_path / "scheduler.json"
        common = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
        scheduler = stack.enter_context(dask("scheduler", "--host", "127.0.0.1", "--port", 0, *common))
        options = ["--host", host, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
        workers = [stack.enter_context(dask("worker", *options, *common)) for _ in range(2)]
        with Client(scheduler_file=file, set_as_default=False, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        return json.loads(file.read_text())["address"], scheduler, workers

    with ExitStack() as stack:
        yield start


@contextmanager
def dask(*arguments):
    with subprocess.Popen([sys.executable, "-m", "dask", *map(str, arguments)]) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def killing_after_a_fit(job, processes):
    """Yields a list that receives how many fits were finished at the kill."""
    cache, over, finished = Store(foldcast.load_job(job).name).fit_cache, threading.Event(), []

    def wait_and_kill():
        while not over.wait(0.005):
            if count := len(list(cache.glob("[!.]*"))):
                for process in processes:
                    process.kill()
                return finished.append(count)
        return None

    thread = threading.Thread(target=wait_and_kill)
    thread.start()
    try:
        yield finished
    finally:
        over.set()
        thread.join()


def forecasts(job):
    return foldcast.predict(job, job.parent / "test.parquet")


def recorded_fits(job):
    """The states of the fit tasks of the job's last retrain, once the server has them all."""
    from prefect import get_client

    with get_client(sync_client=True) as client:
        run = max(
            (run for run in client.read_flow_runs() if run.parameters["job"] == str(job)),
            key=lambda run: run.created,
        )
        for _ in range(100):
            states = [
                task.state_name
                for task in client.read_task_runs(flow_run_filter=only(run))
                if "fold " in task.name
            ]
            if states == ["Completed"] * FITS:
                break
            time.sleep(0.2)
    return states


def only(run):
    from prefect.client.schemas.filters import FlowRunFilter

    return FlowRunFilter(id={"any_": [run.id]})


@pytest.mark.slow
@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2"], ids=["workers here", "workers elsewhere"])
def test_a_cluster_that_loses_a_worker_forecasts_as_threads_do(host, dask_cluster, make_job, on_threads):
    if host != "127.0.0.1" and sys.platform != "linux":
        pytest.skip("only Linux has a second loopback address")
    address, _, workers = dask_cluster(host)
    job = make_job(cluster=address)

    with killing_after_a_fit(job, workers[:1]) as finished:
        foldcast.retrain(job)

    assert finished[0] < FITS
    pd.testing.assert_frame_equal(forecasts(job), on_threads, check_exact=True)
    assert recorded_fits(job) == ["Completed"] * FITS


@pytest.mark.slow
def test_a_local_cluster_forecasts_as_threads_do_and_listens_on_loopback_only(make_job, on_threads):
    job, over, listening = make_job(cluster="local", cores=2), threading.Event(), set()
    me = psutil.Process()

    def watch():
        while not over.wait(0.3):
            for process in [me, *me.children(recursive=True)]:
                with suppress(psutil.Error):
                    listening.update(c.laddr for c in process.net_connections() if c.status == "LISTEN")

    before = set(me.children(recursive=True))
    threading.Thread(target=watch, daemon=True).start()
    try:
        outcome = foldcast.retrain(job)
    finally:
        over.set()

    assert outcome.fits == {"run": FITS, "reused": 0}
    pd.testing.assert_frame_equal(forecasts(job), on_threads, check_exact=True)
    assert recorded_fits(job) == ["Completed"] * FITS
    assert len(listening) > 3
    assert {address.ip for address in listening} == {"127.0.0.1"}
    left = [" ".join(process.cmdline()) for process in set(me.children(recursive=True)) - before]
    assert [command for command in left if "resource_tracker" not in command] == []


@pytest.mark.slow
def test_a_plain_script_can_use_a_local_cluster_and_hears_nothing_from_dask(simulated_job, tmp_path):
    script, job = tmp_path / "script.py", simulated_job(cluster="local", cores=1, models=["lightgbm"])
    script.write_text(f"import foldcast\nprint(foldcast.retrain({str(job)!r}).fits)")

    run = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)

    assert run.stdout == "{'run': 3, 'reused': 0}\n", run.stderr
    assert " | " not in run.stderr
    assert "distributed" not in run.stderr


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["scheduler", "workers"])
def test_a_cluster_that_is_lost_ends_the_run_with_a_message(
    lost, server, dask_cluster, make_job, monkeypatch
):
    monkeypatch.setattr("foldcast.tasks.cluster.WORKER_SECONDS", 2)
    address, scheduler, workers = dask_cluster()
    job = make_job(cluster=address)

    with (
        killing_after_a_fit(job, workers if lost == "workers" else [scheduler, *workers]),
        pytest.raises(foldcast.FoldcastError, match="lost its scheduler or all its workers"),
    ):
        foldcast.retrain(job)


@pytest.mark.slow
def test_a_fit_that_fails_on_a_worker_is_reported_in_a_sentence(server, dask_cluster, simulated_job):
    address, _, _ = dask_cluster()
    job = simulated_job(cluster=address, models=["lightgbm"], native={"lightgbm": {"max_bin": -1}})

    with pytest.raises(foldcast.FoldcastError, match=r"lightgbm · fold \d failed: .*Check the job's params"):
        foldcast.retrain(job)


def test_an_unreachable_scheduler_is_named(cli, simulated_job, monkeypatch):
    monkeypatch.setattr("foldcast.tasks.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = cli("retrain", simulated_job(cluster=address))

    assert result.exit_code == 1
    assert f"no Dask scheduler answers at {address}" in result.stderr


def test_a_cluster_without_the_extra_says_what_to_install(cli, write_job, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "prefect_dask", None)

    result = cli("retrain", write_job(tmp_path, recipe="crypto", data="absent.csv", cluster="local"))

    assert result.exit_code == 1
    assert "pip install 'foldcast[dask]'" in result.stderr


@pytest.mark.parametrize("setting", ["dask", "tcp://127.0.0.1", "8786"])
def test_a_cluster_that_is_no_address_is_a_wrong_job_file(setting, cli, write_job, tmp_path):
    result = cli("retrain", write_job(tmp_path, recipe="crypto", data="absent.csv", cluster=setting))

    assert result.exit_code == 2
    assert "Write local, or a scheduler's address" in result.stderr
