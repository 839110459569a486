"""The columns of a panel of bars, under the names that vendors give them."""

from pathlib import Path
from typing import Any

import pandas as pd

from foldcast.reading.layout import Column, Layout
from foldcast.reading.naming import plain

_OHLCV = ("timestamp", "Open", "High", "Low", "Close", "Volume")
_ASSET_NAMES = ("symbol", "asset", "ticker", "pair", "instrument", "sym", "coin")
_TIME_NAMES = (
    *("open_time", "unix", "unix_timestamp", "epoch", "datetime", "date", "time", "ts", "t"),
    *("gmt_time", "local_time", "start_time", "time_open", "ts_event", "timestamp*", "datetime*", "date*"),
)
# MetaTrader's VOL is zero for currencies, so its count of ticks comes first. "Volume BTC" names its unit.
_VOLUME_NAMES = ("tickvol", "tick_volume", "vol", "v", "base_volume", "volume*")

BARS = Layout(
    columns=(
        Column("timestamp", "time", synonyms=_TIME_NAMES, echo=True, clock=("time",)),
        Column("Asset_ID", "text", synonyms=_ASSET_NAMES, echo=True, from_file_name=True),
        Column("Count", required=False, synonyms=("trades", "trade_count", "number_of_trades", "num_trades")),
        Column("Open", synonyms=("open_price", "price_open", "o")),
        Column("High", synonyms=("high_price", "price_high", "h")),
        Column("Low", synonyms=("low_price", "price_low", "l")),
        Column("Close", synonyms=("close_price", "price_close", "close_last", "last", "c")),
        Column("Volume", synonyms=_VOLUME_NAMES),
        Column("VWAP", required=False, synonyms=("vw",)),
        Column("Target", required=False),
        Column("group_num", required=False, echo=True),
        Column("row_id", required=False, echo=True),
    ),
    key=("timestamp", "Asset_ID"),
    headerless={
        6: _OHLCV,  # ccxt and freqtrade
        7: (*_OHLCV, "Count"),  # Kraken
        12: (*_OHLCV, None, None, "Count", None, None, None),  # Binance
    },
)

ASSETS = Layout(
    columns=(
        Column("Asset_ID", "text", synonyms=(*_ASSET_NAMES, "id")),
        Column("Weight", synonyms=("weights",)),
        Column("Asset_Name", "text", required=False, synonyms=("name",)),
    ),
    key=("Asset_ID",),
)


def suggest(sample: pd.DataFrame, path: Path) -> dict[str, Any] | None:
    """The job's further settings, if the sample looks like bars."""
    names = {plain(str(name)) for name in sample.columns}
    prices = [column for column in BARS.columns if column.name in ("Open", "High", "Low", "Close")]
    if any(names.isdisjoint(map(plain, (column.name, *column.synonyms))) for column in prices):
        return None
    weights = [folder / "asset_details.csv" for folder in (path, path.parent)]
    return next(({"assets": str(file)} for file in weights if file.is_file()), {})
