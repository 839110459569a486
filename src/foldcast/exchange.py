"""Keeps a folder of finished bars up to date from an exchange, through ccxt.

The files are the only state: a run resumes from the last bar that they hold.
"""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pandas as pd
import xxhash

from foldcast.errors import DataError, JobError, PassingError
from foldcast.files import PARTIAL, atomic, lock, remove
from foldcast.job import Exchange, Job

RETRY_SECONDS: tuple[float, ...] = (1, 2, 4, 8)
"""The waits between tries of one request, unless the exchange names its own."""
_LONGEST_WAIT = 120
_SAFE_PAGE = 100
"""Bars to a request where ccxt does not know the exchange's limit. Too many would step over bars."""
_COLUMNS = ["timestamp", "Open", "High", "Low", "Close", "Volume"]
_SET_ASIDE = ".unused"


@dataclass(frozen=True)
class Fetched:
    new_rows: dict[str, int]
    """By symbol."""
    last: datetime
    """When the newest stored bar opened."""
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        counts = ", ".join(f"{symbol} {rows:,}" for symbol, rows in self.new_rows.items())
        return "\n".join(
            [f"New bars: {counts}. The last opened at {self.last:%Y-%m-%d %H:%M:%S} UTC.", *self.notes]
        )


def fetch(job: Job, folder: Path) -> Fetched:
    """Download the bars that `folder` lacks, as Parquet files. Runs that share the folder take turns."""
    exchange = job.exchange
    if exchange is None:
        raise JobError(f"{job.source}: there is nothing to fetch. Name an `exchange` in place of `data`.")
    client = _client(job, exchange)
    step = int(client.parse_timeframe(exchange.interval) * 1000)
    start = pd.Timestamp(exchange.start).as_unit("ms").asm8.view("int64").item()
    prefixes = {symbol: _prefix(exchange, symbol, start) for symbol in exchange.symbols}
    with lock(folder / ".lock"):
        _set_aside_others(folder, tuple(prefixes.values()))
        markets = _asked(client, client.load_markets)
        # One moment for all symbols, so that they end on the same bar; and not a local clock that runs fast.
        now = client.milliseconds()
        now = min(now, _asked(client, client.fetch_time) or now) if client.has.get("fetchTime") else now
        newest = {symbol: _newest(folder, prefix) for symbol, prefix in prefixes.items()}
        for symbol in prefixes:
            if symbol not in markets and newest[symbol] is None:
                raise _unknown(job, f"{exchange.name} has no market {symbol!r}", symbol, list(markets))
        new_rows, notes = dict.fromkeys(prefixes, 0), []
        for symbol, prefix in prefixes.items():
            if symbol not in markets:
                notes.append(f"{symbol} is no longer listed; its stored bars are kept.")
                continue
            before = newest[symbol]
            # The last stored bar is asked for again, in case the exchange amended it just after it closed.
            for page in _pages(client, symbol, exchange.interval, start if before is None else before, now):
                new_rows[symbol] += _store(folder, prefix, symbol, page, step)
            expected = (now - (start if before is None else before + step)) // step
            if (lacking := expected - new_rows[symbol]) > 0:
                notes.append(f"{symbol}: the exchange has no bar for {lacking:,} of {expected:,} intervals.")
        ends = [end for prefix in prefixes.values() if (end := _newest(folder, prefix)) is not None]
    if not ends:
        raise DataError(
            f"{job.source}: {exchange.name} has no finished bars since {exchange.start}. Check start."
        )
    return Fetched(new_rows, datetime.fromtimestamp(max(ends) / 1000, UTC), tuple(notes))


def _client(job: Job, exchange: Exchange) -> Any:
    import ccxt

    if exchange.name not in ccxt.exchanges:
        raise _unknown(job, f"ccxt knows no exchange {exchange.name!r}", exchange.name, ccxt.exchanges)
    client = getattr(ccxt, exchange.name)({"enableRateLimit": True} | exchange.config)
    if not client.has.get("fetchOHLCV"):
        raise JobError(f"{job.source}: {exchange.name} does not publish bars. Choose another exchange.")
    # Months and years differ in length, so their bars are on no regular grid.
    intervals = [name for name in client.timeframes or () if re.fullmatch(r"\d+[smhdw]", name)]
    if exchange.interval not in intervals:
        raise JobError(
            f"{job.source}: {exchange.name} has no regular bars of {exchange.interval!r}. "
            f"Set exchange.interval to one of {', '.join(intervals)}."
        )
    return client


def _unknown(job: Job, fault: str, name: str, known: list[str]) -> JobError:
    lowered = {option.lower(): option for option in known}
    nearest = get_close_matches(name.lower(), lowered, n=1)
    remedy = f"Did you mean {lowered[nearest[0]]!r}?" if nearest else "Use ccxt's spelling."
    return JobError(f"{job.source}: {fault}. {remedy}")


def _asked[Result](client: Any, request: Callable[..., Result], *arguments: Any) -> Result:
    """ccxt spaces requests out. This adds patience with outages and with being told to slow down."""
    import ccxt

    waits = iter(RETRY_SECONDS)
    while True:
        client.last_response_headers = None
        try:
            return request(*arguments)
        except ccxt.OperationFailed as error:
            told = str((client.last_response_headers or {}).get("Retry-After", ""))
            wait = next(waits, None)
            if wait is None or (told.isdigit() and int(told) > _LONGEST_WAIT):
                raise PassingError(
                    f"{client.id}: no usable answer ({type(error).__name__}: {str(error)[:200]}). "
                    "What was downloaded is kept; run again to go on from there."
                ) from None
            time.sleep(int(told) if told.isdigit() else wait)
        except ccxt.BaseError as error:
            raise DataError(
                f"{client.id}: the request was refused ({str(error)[:200]}). Check `exchange` in the job."
            ) from None


def _pages(client: Any, symbol: str, interval: str, since: int, now: int) -> Iterator[pd.DataFrame]:
    """Bars that opened at or after `since` and closed by `now`, oldest first, in milliseconds."""
    step = int(client.parse_timeframe(interval) * 1000)
    limit = _page_size(client, symbol)
    doubted = False
    while since + step <= now:
        bars = _asked(client, client.fetch_ohlcv, symbol, interval, since, limit)
        page = pd.DataFrame([bar[:6] for bar in bars], columns=_COLUMNS, dtype=float)
        page = page[page["timestamp"] >= since].astype({"timestamp": "int64"})
        if len(page):
            yield page[page["timestamp"] + step <= now]
            since, doubted = int(page["timestamp"].max()) + step, False
        elif doubted:
            # Some exchanges search only one page's span, so an outage or a late listing is stepped across.
            since += limit * step
        else:
            # An empty answer may be a hiccup, and stepping past it would leave a hole for good.
            doubted = True


def _page_size(client: Any, symbol: str) -> int:
    market = client.market(symbol)
    features = (client.features or {}).get(market["type"]) or {}
    features = features.get(market.get("subType")) or features
    return int((features.get("fetchOHLCV") or {}).get("limit") or _SAFE_PAGE)


def _prefix(exchange: Exchange, symbol: str, start: int) -> str:
    settings = xxhash.xxh32_hexdigest(f"{exchange.name} {symbol} {exchange.interval} {start}".encode())
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', symbol).strip('-')}-{exchange.interval}-{settings}-"


def _set_aside_others(folder: Path, prefixes: tuple[str, ...]) -> None:
    """Bars from a job's earlier settings must not be read with today's, but may be wanted again."""
    for partial in folder.glob(f"{PARTIAL}*"):
        remove(partial)
    for file in [*folder.glob("*.parquet"), *folder.glob(f"{_SET_ASIDE}/*.parquet")]:
        place = folder if file.name.startswith(prefixes) else folder / _SET_ASIDE
        if file.parent != place:
            place.mkdir(exist_ok=True)
            file.replace(place / file.name)


def _newest(folder: Path, prefix: str) -> int | None:
    last = max(folder.glob(f"{prefix}*.parquet"), default=None)
    return None if last is None else int(_stored(last)["timestamp"].dt.as_unit("ms").astype("int64").max())


def _stored(file: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(file)
    except ValueError:
        raise DataError(
            f"{file}: is damaged. Delete it and that symbol's later files, and fetch again."
        ) from None


def _store(folder: Path, prefix: str, symbol: str, page: pd.DataFrame, step: int) -> int:
    """Merge a page into files of a day, a month or a year, oldest first. Returns how many bars are new."""
    page = page.assign(timestamp=pd.to_datetime(page["timestamp"], unit="ms", utc=True), Asset_ID=symbol)
    period = "D" if step < 60_000 else "M" if step < 3_600_000 else "Y"
    added = 0
    for name, bars in page.groupby(page["timestamp"].dt.tz_localize(None).dt.to_period(period)):
        file = folder / f"{prefix}{name}.parquet"
        old = _stored(file) if file.exists() else bars[:0]
        merged = pd.concat([old, bars]).drop_duplicates("timestamp", keep="last")
        merged = merged.sort_values("timestamp", ignore_index=True)
        if not merged.equals(old):
            with atomic(file) as partial:
                merged.to_parquet(partial, index=False)
        added += len(merged) - len(old)
    return added
