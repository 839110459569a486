import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.client.orchestration import get_client

import foldcast
from foldcast import drift
from foldcast.ledger import read_ledger
from foldcast.recipes.crypto.simulate import simulate_bars
from foldcast.store import Store

DAY = 4 * 288
BARS = simulate_bars(20 * 288, 4, signal=1.0, flaws=False, interval=300)
BARS["Target"] = BARS.groupby("Asset_ID")["Close"].transform(
    lambda close: close.shift(-16) / close.shift(-1) - 1
)
BARS["Target"] -= BARS.groupby("timestamp")["Target"].transform("mean")


@pytest.fixture
def inbox():
    """A loopback server that keeps what is posted to `inbox.url`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.url = [], f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.fixture
def feed(server, tmp_path, write_job):
    """Starts a job on fifteen days of bars; `feed.add` writes a further file."""
    (tmp_path / "bars").mkdir()

    def start(**settings):
        quick = {"recipe": "crypto", "data": "bars", "models": ["lightgbm"], "publish": "out"}
        job = write_job(tmp_path, **quick | settings)
        start.add(BARS[: 15 * DAY])
        foldcast.retrain(job)
        start.store = Store(foldcast.load_job(job).name)
        return job

    start.add = lambda bars: bars.to_parquet(
        tmp_path / "bars" / f"{len(list(tmp_path.glob('bars/*')))}.parquet"
    )
    return start


def events(name, expected):
    """Events reach the server a moment after they are emitted."""
    wanted = {"filter": {"event": {"prefix": ["foldcast."]}, "resource": {"id": [f"foldcast.job.{name}"]}}}
    with get_client(sync_client=True) as client:
        for _ in range(100):
            found = {
                own["event"] for own in client.request("POST", "/events/filter", json=wanted).json()["events"]
            }
            if found >= expected:
                break
            time.sleep(0.2)
    return found


def test_each_new_row_is_published_once_with_its_version_and_times(feed, tmp_path):
    job = feed()
    late = BARS[15 * DAY : 16 * DAY]
    feed.add(late[late["Asset_ID"] > 0])
    assert [foldcast.publish(job).rows for _ in range(2)] == [DAY * 3 // 4, 0]
    feed.add(BARS[14 * DAY : 17 * DAY])
    published = foldcast.publish(job)
    latest, ledger = pd.read_parquet(tmp_path / "out" / "latest.parquet"), read_ledger(feed.store)
    assert published.rows == len(latest) == DAY * 5 // 4
    assert list(latest) == ["timestamp", "Asset_ID", "Target", "status", "version", "data_time", "made_at"]
    pd.testing.assert_frame_equal(latest, pd.read_parquet(published.dated))
    assert len(ledger) == len(ledger.drop_duplicates(["timestamp", "Asset_ID"])) == 2 * DAY
    np.testing.assert_allclose(
        latest["Target"][-DAY:], foldcast.predict(job, BARS[16 * DAY : 17 * DAY])["Target"]
    )


def test_rows_that_reached_the_ledger_are_published_by_the_next_run(feed, tmp_path):
    job = feed()
    feed.add(BARS[15 * DAY : 16 * DAY])
    (tmp_path / "out").write_text("a file, where the folder should be")
    with pytest.raises(foldcast.FoldcastError, match="out"):
        foldcast.publish(job)
    (tmp_path / "out").unlink()
    assert foldcast.publish(job).rows == 0
    assert len(pd.read_parquet(tmp_path / "out" / "latest.parquet")) == len(read_ledger(feed.store)) == DAY


def test_the_live_score_counts_only_matured_rows_that_were_not_trained_on(feed):
    job = feed()
    foldcast.publish(job)
    assert foldcast.monitor(job).health.live is None
    feed.add(BARS[15 * DAY :])
    foldcast.publish(job)
    health, ledger = foldcast.monitor(job).health, read_ledger(feed.store)
    assert ledger["status"].value_counts().to_dict() == {"ok": 5 * DAY, "seen": 4}
    assert health.scored == 5 * DAY - 16 * 4
    assert health.live.value == pytest.approx(
        pd.Series(ledger["Target"][4:].to_numpy(), BARS.index[15 * DAY :]).corr(BARS["Target"])
    )
    assert (len(health.by_day), health.decayed, health.drift.drifted) == (5, False, False)


def test_decay_is_announced_and_starts_one_retrain_within_the_cool_down(feed, inbox):
    job = feed(monitor={"retrain_on": "decay"}, notify={"webhook": inbox.url})
    feed.add(BARS[15 * DAY :].assign(Target=lambda bars: -bars["Target"]))
    foldcast.publish(job)
    first, second = foldcast.monitor(job), foldcast.monitor(job)
    assert (first.health.decayed, first.retraining, second.retraining) == (True, True, False)
    assert feed.store.version_names() == ["v1", "v2"]
    assert inbox.messages[0]["event"] == "foldcast.score-decayed"
    assert "hook" not in (feed.store.version("v1").folder / "manifest.json").read_text()


def test_drift_refusals_and_held_challengers_emit_events_and_reach_a_block(feed, inbox):
    block = CustomWebhookNotificationBlock(name="inbox", url=inbox.url, json_data={"subject": "{{subject}}"})
    block.save("inbox", overwrite=True)
    job = feed(notify={"block": "custom-webhook/inbox"})
    flat = BARS[15 * DAY : 17 * DAY]
    feed.add(flat.assign(Open=flat["Close"], High=flat["Close"], Low=flat["Close"]))
    assert "shadow" in " ".join(s.name for s in foldcast.monitor(job).health.drift.shifts[:6])
    foldcast.retrain(job, train_until="2024-01-10")
    feed.add(BARS[17 * DAY :].assign(Volume=-1.0))
    assert not foldcast.validate(job).passed
    expected = {"foldcast.drift", "foldcast.challenger-held-back", "foldcast.data-refused"}
    assert events(feed.store.name, expected) == expected
    assert [own["subject"].partition(": ")[2] for own in inbox.messages] == [
        "drift",
        "challenger held back",
        "data refused",
    ]


def test_a_stray_date_and_a_file_that_is_days_late_lose_no_row(feed):
    job = feed()
    later = BARS[15 * DAY :]
    feed.add(pd.concat([later[later["Asset_ID"] > 0], later[:1].assign(timestamp=9_999_999_900)]))
    assert foldcast.publish(job).rows == 5 * DAY * 3 // 4
    feed.add(later[later["Asset_ID"] == 0])
    assert [foldcast.publish(job).rows for _ in range(2)] == [5 * DAY // 4, 0]
    (feed.store.folder / "cache" / "ledger.npz").unlink()
    assert foldcast.publish(job).rows == 0


def test_a_late_row_leaves_the_newest_forecasts_in_latest(feed):
    job, day = feed(), BARS[15 * DAY : 16 * DAY]
    feed.add(day.drop(day.index[40]))
    foldcast.publish(job)
    feed.add(day[40:41])
    published = foldcast.publish(job)
    assert len(pd.read_parquet(published.dated)) == 1
    times = pd.read_parquet(published.latest)["data_time"].dt.as_unit("s").astype("int64")
    assert times.tolist() == [day["timestamp"].iloc[40], *day["timestamp"][-4:]]


def test_a_half_written_last_line_waits_and_status_tells_of_the_last_predict(feed, tmp_path):
    job, text = feed(), BARS[15 * DAY : 15 * DAY + 8].to_csv(index=False)
    foldcast.publish(job)
    (tmp_path / "bars" / "new.csv").write_text(text[:-60])
    assert foldcast.publish(job).rows == 7
    (tmp_path / "bars" / "new.csv").write_text(text)
    assert foldcast.publish(job).rows == 1
    assert set(read_ledger(feed.store)["status"][-8:]) == {"ok"}
    assert foldcast.status(job).recent[-1]["text"].startswith("Published 1 row")


def test_a_drift_limit_can_be_reached_however_odd_the_training_data():
    values = np.random.default_rng(0).normal(size=(6000, 1))
    values[-200:] += 2
    reference = drift.reference(["x"], values, {}, np.arange(6000), day=200)
    assert not drift.compare(reference, ["x"], values[-200:], {}).drifted
    assert drift.compare(reference, ["x"], values[-200:] + 50, {}).drifted


def test_rows_whose_ids_start_again_are_published_and_scored(server, tmp_path, write_job):
    random = np.random.default_rng(0)
    (tmp_path / "rows").mkdir()

    def write(name, count, seed, labelled):
        x = np.random.default_rng(seed).normal(size=(count, 2))
        rows = pd.DataFrame({"id": np.arange(count), "a": x[:, 0], "b": x[:, 1]})
        y = x[:, 0] + random.normal(size=count) if labelled else np.nan
        rows.assign(y=y).to_csv(tmp_path / "rows" / name, index=False)

    write("0.csv", 3000, 0, labelled=True)
    job = write_job(tmp_path, recipe="tabular", data="rows", target="y", models=["lightgbm"])
    foldcast.retrain(job)
    for seed in (1, 2):
        write("1.csv", 100, seed, labelled=False)
        assert [foldcast.publish(job).rows for _ in range(2)] == [100, 0]
    write("1.csv", 100, 2, labelled=True)
    assert foldcast.monitor(job).health.scored == 100


def test_forecasts_of_another_task_are_not_scored_against_the_new_one(feed):
    job = feed()
    feed.add(BARS[15 * DAY :])
    foldcast.publish(job)
    job.write_text(json.dumps(json.loads(job.read_text()) | {"options": {"horizon": 4}}))
    foldcast.retrain(job)
    foldcast.promote(job)
    health = foldcast.monitor(job).health
    assert (health.published, health.scored) == (5 * DAY, 0)
