import http.server
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import fsspec
import numpy as np
import pandas as pd
import pytest

from foldcast.errors import DataError, PassingError
from foldcast.reading import FILE, ROW, UNREADABLE, Column, Layout, cache, loading, read_rows, read_table
from foldcast.recipes.crypto.layout import BARS
from foldcast.recipes.days import DATE_COLUMN, day_numbers, written_day

START = 1_700_000_040


def bars(*rows):
    """CSV from (minute, asset, close)."""
    lines = [f"{START + 60 * minute},{asset},1,9,1,{close},5\n" for minute, asset, close in rows]
    return "timestamp,Asset_ID,Open,High,Low,Close,Volume\n" + "".join(lines)


def closes(table):
    return table.frame["Close"].tolist()


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files that were really parsed."""
    names, real = [], loading.read_file

    def spy(file, *arguments, **options):
        names.append(file.rpartition("/")[2])
        return real(file, *arguments, **options)

    monkeypatch.setattr(loading, "read_file", spy)
    return names


def test_a_folder_is_read_in_name_order_without_its_clutter(write, read, tmp_path):
    for name in (".hidden.csv", "c.csv.tmp", "~$d.xlsx", "_SUCCESS", "README.txt", "job.yaml", "weights.csv"):
        write(f"d [1]/{name}", "clutter")
    write("d [1]/b.csv", bars((0, "B", 2)))
    write("d [1]/a.csv", bars((0, "A", 1)))
    write("d [1]/old/a.csv", bars((0, "C", 3)))
    folder = tmp_path / "d [1]"
    assert closes(read(folder, assets=str(folder / "weights.csv"))) == [1, 2]
    assert closes(read(folder / "[ab].csv")) == [1, 2]
    assert closes(read([folder / "b.csv", folder / "**/a.csv", folder / "b.csv"])) == [2, 1, 3]


@pytest.mark.parametrize("name", ["absent.csv", "*.csv", "."])
def test_no_files_is_an_error(name, tmp_path, read):
    with pytest.raises(DataError, match="no data files there"):
        read(tmp_path / name)


def test_identical_rows_collapse_and_the_later_file_wins(write, read, tmp_path):
    write("d/1.csv", bars((0, "A", 1), (1, "A", 2), (2, "A", 3)))
    write("d/2.csv", bars((1, "A", 2), (2, "A", 4), (3, "A", 5), (3, "A", 6), (3, "A", 6)))
    table = read(tmp_path / "d")
    assert closes(table) == [1, 2, 4, 5, 6]
    assert table.rows_read == 8
    assert table.notes[0] == "2 rows repeated another row exactly, and counted once."
    assert table.notes[1] == (
        "1 row gave way to a later file's. At timestamp 2023-11-14 22:16:00, Asset_ID A, Close is "
        f"3.0 in {tmp_path}/d/1.csv and 4.0 in {tmp_path}/d/2.csv, which was kept."
    )


@pytest.mark.parametrize("seed", range(5))
def test_merging_matches_a_loop_over_files(seed, write, read, tmp_path):
    random = np.random.default_rng(seed)
    expected = {}
    for file in range(4):
        rows = random.integers(0, [12, 2, 2], (15, 3)).tolist()
        write(f"d/{file}.csv", bars(*rows))
        own = {}
        for minute, asset, close in rows:
            own.setdefault((minute, str(asset)), set()).add(close)
        expected |= own
    frame = read(tmp_path / "d").frame
    minutes = (frame["timestamp"] - pd.Timestamp(START, unit="s")) // pd.Timedelta("1min")
    assert sorted(zip(minutes, frame["Asset_ID"], frame["Close"], strict=True)) == sorted(
        (*key, close) for key, values in expected.items() for close in values
    )


def test_rows_without_a_key_are_never_merged(write, read):
    assert len(read(write("a.csv", bars((0, "", 1), (0, "", 1)))).frame) == 2


def test_only_changed_files_are_parsed_again(write, read, parsed, tmp_path):
    write("d/1.csv", bars((0, "A", 1), (1, "B", "oops")))
    write("d/2.csv", bars((2, "A", 2)))
    again = partial(read, tmp_path / "d", cache=tmp_path / "cache")
    cold, warm = again(), again()
    pd.testing.assert_frame_equal(cold.frame, warm.frame)
    assert (warm.notes, warm.fingerprint) == (cold.notes, cold.fingerprint)
    assert sorted(parsed) == ["1.csv", "2.csv"]

    write("d/2.csv", bars((2, "A", 3)))
    changed = again()
    assert closes(changed)[-1] == 3
    assert changed.fingerprint != cold.fingerprint
    assert parsed[2:] == ["2.csv"]
    assert len(list((tmp_path / "cache").rglob("*.parquet"))) == 2


def test_rows_appended_to_a_large_file_are_parsed_alone(write, read, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "GROWING_BYTES", 0)
    old = [(minute, "A", minute) for minute in range(5000)]
    path = write("a.csv", bars(*old))
    read(path, cache=tmp_path / "cache")
    copies = list((tmp_path / "cache").rglob("*.parquet"))

    def same_as_without_a_cache():
        cached, whole = read(path, cache=tmp_path / "cache"), read(path)
        pd.testing.assert_frame_equal(cached.frame, whole.frame)
        assert cached.fingerprint == whole.fingerprint

    write("a.csv", bars(*old, (5000, "B", 1), (5001, "A", "oops")))
    same_as_without_a_cache()
    tail = read(path, cache=tmp_path / "cache", since=np.datetime64(START + 60 * 4999, "s"))
    assert tail.frame[ROW].tolist() == [5000, 5001, 5002]
    assert list((tmp_path / "cache").rglob("*.parquet")) == copies

    old[3000] = (3000, "A", 9999)
    write("a.csv", bars(*old, (5000, "B", 12))[:-4])
    same_as_without_a_cache()
    write("a.csv", bars(*old, (5000, "B", 12)))
    same_as_without_a_cache()


def test_a_damaged_cache_is_made_again(write, read, tmp_path):
    again = partial(read, write("a.csv", bars((0, "A", 1))), cache=tmp_path / "cache")
    again()
    for ending in ("parquet", "json"):
        next((tmp_path / "cache").rglob(f"*.{ending}")).write_bytes(b"PAR1")
        assert closes(again()) == [1]


def test_runs_can_share_a_cache(write, read, tmp_path):
    for minute in range(12):
        write(f"d/{minute:02}.csv", bars((minute, "A", minute)))
    with ThreadPoolExecutor(4) as pool:
        tables = pool.map(lambda _: read(tmp_path / "d", cache=tmp_path / "cache"), range(4))
    assert [closes(table) for table in tables] == [list(range(12))] * 4


def test_the_fingerprint_follows_content_and_settings_but_not_place(write, read):
    first, moved = write("a/x.csv", bars((0, "A", 1))), write("b/y.csv", bars((0, "A", 1)))
    assert read(first).fingerprint == read(moved).fingerprint
    assert read(first).fingerprint != read(first, reading={"timezone": "Asia/Tokyo"}).fingerprint
    bar = f"{START},1,1,1,1,1\n"
    assert read(write("BTC.csv", bar)).fingerprint != read(write("ETH.csv", bar)).fingerprint


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_since_gives_the_tail_and_leaves_old_files_unopened(ending, write, read, parsed, tmp_path):
    for file in range(3):
        path = write(f"csv/{file}.csv", bars(*((10 * file + at, "A", 10 * file + at) for at in range(10))))
        pd.read_csv(path).to_parquet(write(f"parquet/{file}.parquet", ""), row_group_size=3)
    again = partial(read, tmp_path / ending, cache=tmp_path / "cache")
    since = np.datetime64(START + 60 * 27, "s")
    for _ in ("cold", "warm"):
        parsed.clear()
        tail = again(since=since)
        assert closes(tail) == [27, 28, 29]
        assert tail.frame[ROW].tolist() == [8, 9, 10]
    assert parsed == ([] if ending == "csv" else ["2.parquet"])
    assert closes(again(since=since - np.timedelta64(20, "m"))) == list(range(7, 30))
    assert again().fingerprint == tail.fingerprint
    nothing = again(since=since + np.timedelta64(100, "m")).frame
    assert nothing.empty
    assert nothing.dtypes.astype(str).equals(tail.frame.dtypes.astype(str))


@pytest.mark.parametrize("days", [(7, 8, 9), (20240630, 20240701, 20240702)])
def test_since_also_leaves_the_files_of_earlier_days_unopened(days, write, job_with, tmp_path, monkeypatch):
    for day in days:
        write(f"days/{day}.csv", f"date,x\n{day},1\n{day},2\n")
    layout = Layout((DATE_COLUMN, Column("x")))
    again = partial(read_table, [str(tmp_path / "days")], layout, job_with(), cache=tmp_path / "cache")
    again()
    opened, real = [], cache.load_copy
    monkeypatch.setattr(cache, "load_copy", lambda *given: opened.append(given) or real(*given))
    since = written_day(day_numbers(np.array(days))[1])
    assert again(since=since).frame["date"].tolist() == [days[1]] * 2 + [days[2]] * 2
    assert len(opened) == 2


def test_side_files_and_published_forecasts_are_not_data(write, read, tmp_path):
    write("all/BTC/1.csv", bars((0, "A", 1)))
    weights, published = write("all/weights.csv", "Asset_ID,Weight\n"), write("all/out/latest.csv", "a\n1\n")
    assert closes(read(tmp_path / "all", assets=str(weights), publish=str(published.parent))) == [1]


@pytest.mark.parametrize("first", [bars((0, "A", 1)), ""])
def test_a_file_that_changes_while_it_is_read_is_a_passing_fault(first, write, read, tmp_path, monkeypatch):
    path, real = write("a.csv", first), loading.read_file

    def while_writing(*arguments):
        try:
            return real(*arguments)
        finally:
            write("a.csv", bars((0, "A", 1), (1, "A", 2)))

    with monkeypatch.context() as patch:
        patch.setattr(loading, "read_file", while_writing)
        with pytest.raises(PassingError, match="changed while it was being read"):
            read(path, cache=tmp_path / "cache")
    assert closes(read(path, cache=tmp_path / "cache")) == [1, 2]


def test_remote_folders_and_globs_are_read_and_cached(read, parsed, tmp_path):
    memory, root = fsspec.filesystem("memory"), f"memory://{uuid.uuid4().hex}"
    memory.pipe({f"{root}/2.csv": bars((1, "A", 2)).encode(), f"{root}/1.csv": bars((0, "A", 1)).encode()})
    assert closes(read(root, cache=tmp_path)) == [1, 2]
    memory.pipe(f"{root}/2.csv", bars((1, "A", 3)).encode())
    assert closes(read(root, cache=tmp_path)) == [1, 3]
    assert parsed[2:] == ["2.csv"]
    assert closes(read(f"{root}/2*.csv")) == [3]


@pytest.fixture
def site(tmp_path):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            return self.send_error(503) if "busy" in self.path else super().send_head()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_url_is_read_afresh_and_its_query_is_never_shown(site, write, read, tmp_path):
    for close in (1, 2):
        write("a.csv", bars((0, "A", close)))
        table = read(f"{site}/a.csv?token=secret", cache=tmp_path / "cache")
        assert closes(table) == [close]
    assert table.frame[FILE].tolist() == [f"{site}/a.csv"]


def test_a_missing_url_is_final_but_a_busy_server_may_pass(site, read):
    with pytest.raises(DataError, match="no such file"):
        read(f"{site}/absent.csv")
    with pytest.raises(PassingError, match="status 503"):
        read(f"{site}/busy.csv")


def test_rows_to_score_keep_their_order_doubles_and_spelling(write, job_with):
    text = "ticker,date,open,high,low,close,volume\n007,1700000060000,1,1,1,1,1\n"
    text += "B,1700000000000,1,1,1,oops,1\n007,1700000060000,1,1,1,1,1\n"
    table = read_rows(write("a.csv", text), BARS, job_with())
    assert table.echo.to_dict("list") == {
        "date": [1700000060000, 1700000000000, 1700000060000],
        "ticker": ["007", "B", "007"],
    }
    assert table.frame[UNREADABLE].notna().tolist() == [False, True, False]


def test_a_data_frame_is_read_with_its_index_and_left_untouched(job_with):
    times = pd.date_range("2024-01-31 09:00", periods=2, freq="h", tz="Asia/Tokyo")
    frame = pd.DataFrame(
        {"symbol": [3, "X"], "open": 1, "high": 1, "low": 1, "close": [2, "oops"], "volume": 1.0}, times
    )
    before = frame.copy()
    table = read_rows(frame, BARS, job_with())
    assert table.frame["timestamp"].tolist() == [
        pd.Timestamp("2024-01-31 00:00"),
        pd.Timestamp("2024-01-31 01:00"),
    ]
    assert table.frame["Asset_ID"].tolist() == ["3", "X"]
    assert table.frame[UNREADABLE].dropna().to_dict() == {1: "Close is not a number: 'oops'"}
    assert table.echo["timestamp"].tolist() == times.tolist()
    table.frame.loc[0, "Volume"] = 7
    pd.testing.assert_frame_equal(frame, before)


def test_scoring_parquet_loads_no_csv_machinery(write, tmp_path):
    pd.read_csv(write("a.csv", bars((0, "A", 1)))).to_parquet(tmp_path / "a.parquet")
    script = (
        "import sys; from foldcast.job import Job; from foldcast.reading import read_rows;"
        "from foldcast.recipes.crypto.layout import BARS;"
        "read_rows(sys.argv[1], BARS, Job(name='a', recipe='crypto', data='a'));"
        "print({'duckdb', 'fsspec'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.parquet"], text=True)
        == "set()\n"
    )
