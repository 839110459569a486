import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import foldcast
from benchmarks.soundness import check_ledger, check_store, ledger_rows
from foldcast.recipes.crypto.simulate import simulate_bars
from foldcast.store import Store

ROOT = Path(__file__).parents[1]
BARS = simulate_bars(1_600, 4, flaws=False)


class Feed:
    """A small job whose data grows when told to."""

    def __init__(self, job):
        self.job, self.store, self.rows = job, Store(foldcast.load_job(job).name), 0
        (job.parent / "bars").mkdir()
        self.grow(1_000)

    def grow(self, steps=10):
        new = BARS[self.rows : self.rows + 4 * steps]
        new.to_parquet(self.job.parent / "bars" / f"{self.rows:05d}.parquet")
        self.rows += len(new)

    def check(self):
        check_store(self.store, self.job)


@pytest.fixture
def feed(tmp_path, write_job):
    settings = {"folds": {"k": 2}, "params": {"rounds": 5}}
    return Feed(write_job(tmp_path, recipe="crypto", data="bars", **settings))


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 16 MB, mounted in another process's namespace and reached through /proc."""
    point = tmp_path / "disk"
    point.mkdir()
    script = 'mount -t tmpfs -o size=16m none "$0" && echo mounted && read _'
    if not Path("/usr/bin/unshare").exists():
        pytest.skip("needs Linux's unshare")
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("mounting is not allowed")
        yield Path(f"/proc/{holder.pid}/root{point}")


def fill(disk, leave):
    (disk / "ballast").unlink(missing_ok=True)
    space = os.statvfs(disk)
    (disk / "ballast").write_bytes(bytes(max(0, space.f_bavail * space.f_frsize - leave)))


def command(*arguments, **options):
    words = [sys.executable, "-m", "foldcast", *map(str, arguments)]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.slow
def test_seeded_kills_lose_nothing(tmp_path):
    words = [sys.executable, "-m", "benchmarks", "kills", "--count", "6", "--seed", "1", "--folder", tmp_path]

    run = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    assert run.stdout.startswith("6 kills")


@pytest.mark.slow
def test_a_full_disk_is_named_and_leaves_the_store_whole(cli, feed, small_disk):
    (small_disk / "store").mkdir()
    feed.store.folder.parent.mkdir(exist_ok=True)
    feed.store.folder.symlink_to(small_disk / "store")
    for _ in range(2):
        foldcast.retrain(feed.job)
        feed.grow()
    foldcast.publish(feed.job)
    attempts = [("retrain", kb) for kb in range(0, 4_000, 150)]
    attempts += [("predict", kb) for kb in range(0, 60, 4)] + [("rollback", 0), ("promote", 0)]

    refused, succeeded = set(), set()
    for name, kilobytes in attempts:
        if name in succeeded:
            continue
        feed.grow(1)
        fill(small_disk, 1024 * kilobytes)
        result = cli(name, feed.job)
        (small_disk / "ballast").unlink()

        (refused if result.exit_code else succeeded).add(name)
        assert result.exit_code == 0 or "Free some space" in result.stderr, (name, kilobytes, result.stderr)
        assert "Traceback" not in result.stderr
        feed.check()

    assert refused == {"retrain", "predict", "rollback", "promote"}
    assert succeeded == {"retrain", "predict"}
    check_ledger(feed.store, BARS[: feed.rows - 8])


@pytest.mark.slow
def test_a_file_that_cannot_grow_ends_the_retrain_in_a_sentence(feed, server):
    resource = pytest.importorskip("resource")
    foldcast.retrain(feed.job)
    feed.grow()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    with command("retrain", feed.job, preexec_fn=limit) as process:
        errors = process.communicate()[1]

    assert process.returncode == 1
    assert "Traceback" not in errors
    assert errors.splitlines()[-1].startswith("Error: ")
    assert feed.store.version_names() == ["v1"]
    feed.check()


@pytest.mark.slow
def test_two_retrains_at_once_take_turns_and_share_their_fits(feed):
    with command("retrain", feed.job, "--json") as first, command("retrain", feed.job, "--json") as second:
        outputs = first.communicate(), second.communicate()

    assert (first.returncode, second.returncode) == (0, 0), outputs
    outcomes = sorted((json.loads(out) for out, _ in outputs), key=lambda own: own["version"])
    assert [(own["version"], own["fits"]) for own in outcomes] == [
        ("v1", {"run": 6, "reused": 0}),
        ("v2", {"run": 0, "reused": 6}),
    ]
    feed.check()


def test_a_predict_during_promotions_uses_one_whole_version(feed, server):
    foldcast.retrain(feed.job, models=["lightgbm"])
    foldcast.retrain(feed.job, models=["lightgbm"], learning_rate=0.5)
    rows = BARS[feed.rows : feed.rows + 8]
    expected = {name: foldcast.predict(feed.job, rows, version=name)["Target"] for name in ("v1", "v2")}
    assert not expected["v1"].equals(expected["v2"])
    over = threading.Event()

    def flip():
        flips = 0
        while not over.wait(0.002):
            foldcast.promote(feed.job, "v2") if flips % 2 else foldcast.rollback(feed.job, "v1")
            flips += 1
        return flips

    with ThreadPoolExecutor(1) as pool:
        flipping = pool.submit(flip)
        try:
            forecasts = [foldcast.predict(feed.job, rows)["Target"] for _ in range(5)]
            feed.grow(2)
            published = foldcast.publish(feed.job)
        finally:
            over.set()

    assert flipping.result() > 1
    assert all(own.equals(expected["v1"]) or own.equals(expected["v2"]) for own in forecasts)
    ledger = ledger_rows(feed.store)
    assert set(ledger["version"]) == {published.version}
    assert ledger["Target"][-8:].tolist() == pytest.approx(expected[published.version].tolist(), rel=1e-4)
    feed.check()
