import pandas as pd
import pytest

from foldcast.errors import DataError
from foldcast.reading import BOOKKEEPING, Layout
from foldcast.reading.filenames import from_file_name
from foldcast.recipes.crypto.layout import ASSETS, BARS

# Each holds one bar of 2024-01-31 04:00 UTC: open 2, high 4, low 1, close 3, volume 50, and 7 trades.
EXPORTS = {
    "BTCUSDT-5m-2024-01.csv": ("BTCUSDT", "1706673600000000,2,4,1,3,50,1706673899999999,150,7,20,60,0\n"),
    "ETHUSDT-1h-2024-01-31.csv": (
        "ETHUSDT",
        "open_time,open,high,low,close,volume,close_time,quote_volume,count,taker_buy_volume,ignore\n"
        "1706673600000,2,4,1,3,50,1706677199999,150,7,20,0\n",
    ),
    "XBTUSD_240.csv": ("XBTUSD", "1706673600,2,4,1,3,50,7\n"),
    "Binance_BTCUSDT_d.csv": (
        "BTC/USDT",
        "https://www.example.com\nunix,date,symbol,open,high,low,close,Volume BTC,Volume USDT,tradecount\n"
        "1706673600.0,2024-01-31,BTC/USDT,2,4,1,3,50,150,7\n",
    ),
    "download.csv": (
        "BTC-USD",
        "Price,Close,High,Low,Open,Volume\nTicker,BTC-USD,BTC-USD,BTC-USD,BTC-USD,BTC-USD\nDatetime,,,,,\n"
        "2024-01-31 04:00:00+00:00,3,4,1,2,50\n",
    ),
    "EURUSD_H4_202401020000_202401312000.csv": (
        "EURUSD",
        "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>\r\n"
        "2024.01.31\t04:00:00\t2\t4\t1\t3\t50\t0\t9\r\n",
    ),
    "GBPUSD.csv": ("GBPUSD", "2024.01.31,04:00,2,4,1,3,50\n"),
    "aapl.us.txt": (
        "AAPL.US",
        "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>\nAAPL.US,5,20240131,040000,2,4,1,3,50\n",
    ),
    "BINANCE_BTCUSDT, 60.csv": (
        "BINANCE_BTCUSDT",
        "time,open,high,low,close,Plot,Plot,A组1,Volume MA,Volume\n"
        "2024-01-31T13:00:00+09:00,2,4,1,3,9,9,9,9,50\n",
    ),
    "XRP_ETH-1m.json": ("XRP_ETH", "[[1706673600000,2,4,1,3,50.0]]"),
    "SOL.csv": ("SOL", ",open,high,low,close,volume\n2024-01-31 04:00:00,2,4,1,3,50\n"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_a_vendors_export_gives_the_bar(name, write, read):
    asset, text = EXPORTS[name]
    [bar] = read(write(name, text)).frame.drop(columns=BOOKKEEPING).to_dict("records")
    assert bar.pop("Count", 7) == 7
    assert list(bar.values()) == [pd.Timestamp("2024-01-31 04:00"), asset, 2, 4, 1, 3, 50]


def test_assets_side_by_side_are_stacked(write, read):
    text = (
        "Price,Close,Close,High,High,Low,Low,Open,Open,Volume,Volume\nTicker"
        + ",A,B" * 5
        + "\nDate"
        + "," * 10
    ) + "\n2024-01-30,3,,4,,1,,2,,50,\n2024-01-31,5,30,6,40,2,10,3,20,60,500\n"
    frame = read(write("both.csv", text)).frame
    assert frame[["Asset_ID", "Close"]].to_numpy().tolist() == [["A", 3], ["A", 5], ["B", 30]]


@pytest.mark.parametrize(
    ("file", "asset"),
    [
        ("d/BTC-USD.csv", "BTC-USD"),
        ("d/BTC_USDT-15m.json.gz", "BTC_USDT"),
        ("d/ETH_2023.csv", "ETH"),
        ("d/2024-01-31_ETH.csv", "ETH"),
        ("d/ETH (1).csv", "ETH"),
        ("d/ETH_train.csv", "ETH"),
        ("d/asset_5.csv", "asset_5"),
        ("d/000001.SZ.csv", "000001.SZ"),
        ("d/2002.T.csv", "2002.T"),
        ("d/200011.SZ.csv", "200011.SZ"),
        ("d/7.csv", "7"),
        ("d/ES_H24.csv", "ES_H24"),
        ("d/NEW.csv", "NEW"),
        ("SOL/2024-01.parquet", "SOL"),
        ("SOL/1m.csv", "SOL"),
        ("SOL/2024.csv", "SOL"),
        ("SOL/1m/2024-01.csv", "SOL"),
        ("SOL/H4/2024/01.csv", "SOL"),
        ("SOL/2024/01/31.csv", "SOL"),
        ("SOL/year=2024/part-0.parquet", "SOL"),
        ("SOL/2024.zip/202401.csv", "SOL"),
        ("7203/2024.csv", "7203"),
        ("2024/7203.csv", "7203"),
        ("d/12.csv", "12"),
        ("SOL/train.csv", "SOL"),
        ("symbol=ADA/part-0.parquet", "ADA"),
        ("symbol=ADA/year=2024/5f3a09c1.parquet", "ADA"),
    ],
)
def test_the_asset_is_the_file_name_without_interval_and_dates(file, asset):
    assert from_file_name(file, BARS.columns[1], headerless=False).asset == asset


def test_two_intervals_of_one_asset_are_not_merged(write, read, tmp_path):
    for name in ("BTC-1m.json", "BTC-5m.json"):
        write(name, "[[1706673600000,2,4,1,3,50]]")
    with pytest.raises(DataError, match=r"BTC-5m\.json: .* BTC the interval 5m, but .* has 1m.*glob"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("names", "assets"),
    [
        (["BTC/2024.csv", "ETH/2024.csv"], ["BTC", "ETH"]),
        (["2023/7203.csv", "2024/7203.csv"], ["7203"]),
        (["year=2023/symbol=7/a.csv", "year=2024/symbol=7/a.csv"], ["7"]),
    ],
)
def test_folders_of_periods_keep_their_assets(names, assets, write, read, tmp_path):
    for name in names:
        write(name, "1706673600,2,4,1,3,50\n")
    assert read(tmp_path).frame["Asset_ID"].tolist() == assets


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["BTC/01.csv", "ETH/01.csv"], "whether 01 is its asset, as .*BTC/01.csv, in another folder"),
        (["d/2002.csv", "d/7203.csv"], "whether 7203 is its asset, as .*2002.csv is named after the folder"),
        (["BTC/1m/2024.csv", "BTC/5m/2024.csv"], r"BTC the interval 5m, but .* has 1m.*\*\*/1m/"),
    ],
)
def test_names_that_could_merge_different_series_are_refused(names, cause, write, read, tmp_path):
    for name in names:
        write(name, "1706673600,2,4,1,3,50\n")
    for _ in ("parsed", "cached"):
        with pytest.raises(DataError, match=cause):
            read(tmp_path, cache=tmp_path / ".cache")


def test_a_missing_column_is_named_with_the_setting_that_supplies_it(write, read):
    path = write("a.csv", "date,open,high,low,closing,volume\n2024-01-31,2,4,1,3,50\n")
    with pytest.raises(DataError, match=r"a\.csv: missing column 'Close'.*columns: \{Close: closing\}"):
        read(path)
    assert read(path, columns={"Close": "closing"}).frame["Close"].tolist() == [3]


def test_a_mapping_wins_and_a_mistyped_one_does_not_fall_back(write, read):
    path = write("a.csv", "Date,Open,High,Low,Close,Adj Close,Volume\n2024-01-31,2,4,1,3,2.5,50\n")
    assert read(path, columns={"close": "Adj Close"}).frame["Close"].tolist() == [2.5]
    with pytest.raises(DataError, match="missing column 'Adj Clos'"):
        read(path, columns={"Close": "Adj Clos"})


def test_a_mapping_for_the_bars_leaves_a_side_file_readable(write, read):
    path = write("weights.csv", "Asset_ID,Weight\nNA,2\n")
    frame = read(path, ASSETS, columns={"Asset_ID": "code", "Close": "px"}).frame
    assert frame[["Asset_ID", "Weight"]].to_numpy().tolist() == [["NA", 2]]


def test_an_unknown_headerless_layout_is_mapped_by_position(write, read):
    path = write("a.csv", "BTC,1706673600,3,1,4,2,50,0\n")
    with pytest.raises(DataError, match="by position"):
        read(path)
    columns = {"Asset_ID": 1, "timestamp": 2, "Close": 3, "Low": 4, "High": 5, "Open": 6, "Volume": 7}
    assert read(path, columns=columns).frame.iloc[0, 1:7].tolist() == ["BTC", 2, 4, 1, 3, 50]


def test_an_exact_name_beats_another_case(write, read):
    text = "timestamp,Open,High,Low,close,Close,Volume\n1706673600,2,4,1,9,3,50\n"
    assert read(write("a.csv", text)).frame["Close"].tolist() == [3]


def test_other_columns_keep_their_names_but_a_saved_index_is_dropped(write, read):
    frame = read(write("a.csv", ",09:30:00,x,x\n0,1,2,3\n"), Layout((), others="auto")).frame
    assert list(frame.columns.drop(BOOKKEEPING)) == ["09:30:00", "x", "x.1"]
