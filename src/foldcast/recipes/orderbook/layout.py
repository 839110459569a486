"""The columns of an order-book snapshot."""

from collections.abc import Iterable

from foldcast.reading.layout import Column, Layout
from foldcast.recipes.days import DATE, DATE_COLUMN

TIME, SYMBOL = "time", "sym"
CLOSE, TURNOVER, MID = "n_close", "amount_delta", "n_midprice"
LEVELS = range(1, 6)
BIDS, BID_SIZES, ASKS, ASK_SIZES = (
    tuple(f"n_{part}{level}" for level in LEVELS) for part in ("bid", "bsize", "ask", "asize")
)
PRICES = (CLOSE, MID, *BIDS, *ASKS)
AMOUNTS = (TURNOVER, *BID_SIZES, *ASK_SIZES)
DOWN, FLAT, UP = 0, 1, 2
THRESHOLDS = {5: 0.0005, 10: 0.0005, 20: 0.001, 40: 0.001, 60: 0.001}


def label_name(horizon: int) -> str:
    return f"label_{horizon}"


def snapshots(labels: Iterable[str]) -> Layout:
    return Layout(
        columns=(
            Column("uuid", "text", required=False, echo=True),
            DATE_COLUMN,
            Column(TIME, "time_of_day", echo=True),
            Column(SYMBOL, "text", synonyms=("symbol", "ticker"), echo=True),
            *(Column(name) for name in (*PRICES, *AMOUNTS)),
            *(Column(name, required=False) for name in labels),
        ),
        key=(DATE, TIME, SYMBOL),
    )
