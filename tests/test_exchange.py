"""The real ccxt client, against a loopback server that answers as Binance's spot API is documented to."""

import http.server
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest
from click.testing import CliRunner

from foldcast import exchange
from foldcast.cli import data
from foldcast.errors import DataError, JobError, PassingError
from foldcast.exchange import fetch
from foldcast.job import Job
from foldcast.reading import read_table
from foldcast.recipes.crypto.layout import BARS
from foldcast.store import Store

START = datetime(2024, 1, 31, tzinfo=UTC)
ORIGIN, MINUTE = int(START.timestamp() * 1000), 60_000


class Venue(http.server.ThreadingHTTPServer):
    """Time is in minutes after START. A bar's close is its minute, plus a half while it is unfinished."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.now = 2500.5
        self.listed = ["BTC", "ETH"]
        self.closed = range(0)
        self.searches_one_page = False
        self.script = []
        """Answers to the next requests for bars: None for the true one, or (status, headers, body)."""
        self.asked = []

    def klines(self, query):
        first, limit = -(-(int(query["startTime"]) - ORIGIN) // MINUTE), int(query["limit"])
        self.asked.append(first)
        if self.script and (scripted := self.script.pop(0)):
            return scripted
        end = min(int(self.now) + 1, first + limit) if self.searches_one_page else int(self.now) + 1
        minutes = [minute for minute in range(first, end) if minute not in self.closed][:limit]
        return 200, {}, [self.bar(minute) for minute in minutes]

    def bar(self, minute):
        opened, close = ORIGIN + minute * MINUTE, minute + 0.5 * (minute + 1 > self.now)
        return [
            opened,
            "1.0",
            "9999.0",
            "0.5",
            str(close),
            "10.0",
            opened + MINUTE - 1,
            "0",
            3,
            "0",
            "0",
            "0",
        ]

    def markets(self):
        common = {"status": "TRADING", "quoteAsset": "USDT", "isSpotTradingAllowed": True, "filters": []}
        return {"symbols": [common | {"symbol": f"{base}USDT", "baseAsset": base} for base in self.listed]}

    def job(self, **settings):
        config = {
            "urls": {"api": {"public": f"http://127.0.0.1:{self.server_port}/api/v3"}},
            "options": {"fetchMarkets": {"types": ["spot"]}, "fetchCurrencies": False},
            "rateLimit": 1,
        }
        defaults = {"name": "binance", "symbols": ["BTC/USDT"], "start": START, "config": config}
        return Job(name="live", recipe="crypto", exchange=defaults | settings)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url, venue = urlsplit(self.path), self.server
        status, headers, body = {
            "/api/v3/time": lambda: (200, {}, {"serverTime": ORIGIN + int(venue.now * MINUTE)}),
            "/api/v3/exchangeInfo": lambda: (200, {}, venue.markets()),
            "/api/v3/klines": lambda: venue.klines(dict(parse_qsl(url.query))),
        }[url.path]()
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def venue(monkeypatch):
    import requests

    real = requests.Session.request

    def loopback_only(session, method, url, **options):
        assert urlsplit(url).hostname == "127.0.0.1"
        return real(session, method, url, **options)

    monkeypatch.setattr(requests.Session, "request", loopback_only)
    monkeypatch.setattr(exchange, "RETRY_SECONDS", (0, 0))
    with Venue() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def stored(venue, folder):
    return read_table([str(folder)], BARS, venue.job())


def closes(venue, folder):
    table = stored(venue, folder)
    assert table.rows_read == len(table.frame)
    return table.frame["Close"].tolist()


def test_pages_are_joined_and_the_unfinished_bar_is_left_out(venue, tmp_path):
    fetched = fetch(venue.job(symbols=["BTC/USDT", "ETH/USDT"]), tmp_path)
    assert fetched.new_rows == {"BTC/USDT": 2500, "ETH/USDT": 2500}
    assert fetched.last == START + pd.Timedelta(minutes=2499)
    assert fetched.notes == ()
    assert venue.asked == [0, 1000, 2000] * 2
    assert closes(venue, tmp_path) == list(range(2500)) * 2
    first = stored(venue, tmp_path).frame.iloc[0, :7].tolist()
    assert first == [pd.Timestamp("2024-01-31"), "BTC/USDT", 1, 9999, 0.5, 0, 10]


def test_the_next_run_asks_only_for_what_is_new(venue, tmp_path):
    fetch(venue.job(), tmp_path)
    before = stored(venue, tmp_path).fingerprint
    assert fetch(venue.job(), tmp_path).new_rows == {"BTC/USDT": 0}
    assert stored(venue, tmp_path).fingerprint == before
    venue.now, venue.asked = 2503.2, []
    assert fetch(venue.job(), tmp_path).new_rows == {"BTC/USDT": 3}
    assert venue.asked == [2499]
    assert closes(venue, tmp_path) == list(range(2503))


@pytest.mark.parametrize("searches_one_page", [False, True])
def test_an_outage_longer_than_a_page_is_crossed_and_reported(searches_one_page, venue, tmp_path):
    venue.closed, venue.searches_one_page = range(10, 2300), searches_one_page
    fetched = fetch(venue.job(), tmp_path)
    assert closes(venue, tmp_path) == [*range(10), *range(2300, 2500)]
    assert fetched.notes == ("BTC/USDT: the exchange has no bar for 2,290 of 2,500 intervals.",)


def test_a_passing_empty_page_or_server_fault_leaves_no_hole(venue, tmp_path):
    venue.script = [None, (200, {}, []), (503, {}, {}), (502, {}, {})]
    fetch(venue.job(), tmp_path)
    assert closes(venue, tmp_path) == list(range(2500))


def test_being_told_to_slow_down_is_obeyed(venue, tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    venue.script = [(429, {"Retry-After": "7"}, {"code": -1003, "msg": "Too many requests."})]
    assert fetch(venue.job(), tmp_path).new_rows == {"BTC/USDT": 2500}
    assert 7 in waits


def test_a_long_ban_ends_the_run_at_once(venue, tmp_path):
    venue.script = [(418, {"Retry-After": "86400"}, {"code": -1003, "msg": "IP banned."})]
    with pytest.raises(PassingError):
        fetch(venue.job(), tmp_path)
    assert venue.asked == [0]


def test_an_interrupted_download_resumes(venue, tmp_path):
    venue.script = [None, None, *[(503, {}, {})] * 3]
    with pytest.raises(PassingError, match="run again to go on"):
        fetch(venue.job(), tmp_path)
    venue.asked = []
    assert fetch(venue.job(), tmp_path).new_rows == {"BTC/USDT": 500}
    assert venue.asked == [1999]
    assert closes(venue, tmp_path) == list(range(2500))


def test_two_runs_at_once_store_each_bar_once(venue, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: fetch(venue.job(), tmp_path), range(2)))
    assert sorted(run.new_rows["BTC/USDT"] for run in runs) == [0, 2500]
    assert closes(venue, tmp_path) == list(range(2500))


def test_a_dropped_symbol_is_set_aside_until_it_is_wanted_again(venue, tmp_path):
    fetch(venue.job(), tmp_path)
    fetch(venue.job(symbols=["ETH/USDT"]), tmp_path)
    assert list(stored(venue, tmp_path).frame["Asset_ID"].unique()) == ["ETH/USDT"]
    assert fetch(venue.job(), tmp_path).new_rows == {"BTC/USDT": 0}


def test_a_delisted_symbol_does_not_stop_the_others(venue, tmp_path):
    job = venue.job(symbols=["BTC/USDT", "ETH/USDT"])
    fetch(job, tmp_path)
    venue.listed, venue.now = ["ETH"], 2501.5
    fetched = fetch(job, tmp_path)
    assert fetched.new_rows == {"BTC/USDT": 0, "ETH/USDT": 1}
    assert fetched.notes == ("BTC/USDT is no longer listed; its stored bars are kept.",)


def test_the_command_fills_the_jobs_store(venue, tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDCAST_HOME", str(tmp_path / "home"))
    (tmp_path / "job.yaml").write_text(venue.job().model_dump_json(exclude_unset=True))
    result = CliRunner().invoke(data.fetch, [str(tmp_path / "job.yaml"), "--json"])
    assert json.loads(result.stdout) == {
        "new_rows": {"BTC/USDT": 2500},
        "last": "2024-02-01T17:39:00Z",
        "notes": [],
    }
    assert len(closes(venue, Store("live").downloads)) == 2500


def test_a_run_downloads_what_is_new_before_it_reads(venue, cli, write_job, tmp_path):
    job = write_job(tmp_path, recipe="crypto", exchange=venue.job().exchange.model_dump(mode="json"))
    for now, rows in ((2500.5, 2500), (2510.5, 2510)):
        venue.now = now
        assert json.loads(cli("validate", job, "--json").stdout)["rows"] == rows


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"name": "binanse"}, JobError, "Did you mean 'binance'"),
        ({"symbols": ["btcusdt"]}, JobError, "Did you mean 'BTC/USDT'"),
        ({"interval": "1M"}, JobError, "one of 1s, 1m, 3m"),
        ({"start": datetime(2024, 3, 1)}, DataError, "no finished bars since 2024-03-01"),
    ],
)
def test_a_wrong_setting_is_explained(settings, error, message, venue, tmp_path):
    with pytest.raises(error, match=message):
        fetch(venue.job(**settings), tmp_path)
