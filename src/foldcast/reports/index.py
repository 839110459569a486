"""A job's front page. It is rewritten after every run, so it reads little and imports nothing heavy."""

from pathlib import Path
from typing import Any

from foldcast.errors import StoreError
from foldcast.reports import plots
from foldcast.reports.page import Headline, write_page
from foldcast.reports.tables import Cell, Estimate, Table, Tone, aligned, capital, cell, moment
from foldcast.standing import Standing, standing
from foldcast.store import Store

Entry = dict[str, Any]
_RUNS_SHOWN = 100
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("passed", "promoted", "healthy"), "good"),
    **dict.fromkeys(("held back", "drift"), "warn"),
    **dict.fromkeys(("refused", "failed", "decay", "drift and decay"), "bad"),
}


def write_index(store: Store, simulated: bool = False) -> Path:
    """A damaged store is described on the page: the run that ends here has its own outcome to give."""
    try:
        state, history = standing(store), store.history()
        if state.champion:  # its scores stay simulated, whatever the job says now
            simulated = simulated or store.champion().manifest["job"].get("simulated", False)
    except StoreError as error:
        state, history = Standing(store.name, None, False, [], [], None), []
        headlines = [Headline("bad", "The job's store cannot be read", [str(error)])]
    else:
        headlines = [_champion(state), *_trouble(history)]
    files = sorted(path.name for path in store.reports.glob("2*.html"))
    trained = {e["version"]: e for e in reversed(history) if e["kind"] == "retrain" and e.get("score")}
    return write_page(
        store.reports / "index.html",
        "index.html",
        store.name,
        simulated,
        headlines=headlines,
        newest={
            kind: file
            for kind in ("validation", "training", "monitor")
            for file in files
            if file.endswith(f"-{kind}.html")
        },
        plot=_history_plot(state, trained),
        versions=_versions(state, trained, set(files)),
        runs=_runs(history[:_RUNS_SHOWN], set(files)),
    )


def _champion(state: Standing) -> Headline:
    champion = next((version for version in state.versions if version.version == state.champion), None)
    if champion is None:
        return Headline("plain", "No model serves yet", ["Run foldcast retrain to train one."])
    score = cell(Estimate.of((champion.score, *champion.interval))).text
    until = f", on data until {moment(champion.data_until)}" if champion.data_until else ""
    sentences = [
        f"Its {champion.metric} is {score}{f': {champion.remark}' if champion.remark else ''}.",
        f"It was trained at {moment(champion.created)}{until}.",
    ]
    if state.held:
        sentences.append("A rollback holds it in place: no retrain replaces it until you lift that.")
    return Headline("warn" if champion.remark else "good", f"{champion.version} is the champion", sentences)


def _trouble(history: list[Entry]) -> list[Headline]:
    """What went wrong in the last run, the last retrain or the last monitor run."""
    newest = {entry["kind"]: entry for entry in reversed(history)}
    return [
        Headline(tone, f"{capital(kind)} at {moment(entry['time'])}: {entry['outcome']}", [entry["text"]])
        for kind, entry in newest.items()
        if (entry is history[0] or kind in ("retrain", "monitor"))
        and (tone := _TONES.get(entry["outcome"])) in ("bad", "warn")
    ]


def _history_plot(state: Standing, trained: dict[str, Entry]) -> plots.Plot | None:
    """Pruned versions too, from the history. Scores in another metric than the newest are left out."""
    if not state.versions:
        return None
    metric, scores = state.versions[-1].metric, {name: entry["score"] for name, entry in trained.items()}
    scores |= {version.version: (version.score, *version.interval) for version in state.versions}
    start = max((int(v.version[1:]) for v in state.versions if v.metric != metric), default=0)
    names = [f"v{number}" for number in sorted(int(name[1:]) for name in scores) if number > start]
    if len(names) < 2:
        return None
    title = f"{capital(metric)} of each version, with its 95% interval"
    return plots.lines(title, names, {"": [scores[name] for name in names]}, wide=True)


def _versions(state: Standing, trained: dict[str, Entry], files: set[str]) -> Table:
    rows = [
        [
            _linked(version.version, trained.get(version.version, {}).get("report"), files),
            Cell("champion", tone="good") if version.version == state.champion else "",
            moment(version.created),
            moment(version.data_until),
            version.metric,
            *aligned([(version.score, *version.interval)])[0],
            Cell(version.remark, tone="warn") if version.remark else "",
        ]
        for version in reversed(state.versions)
    ]
    return Table.of(["Version", "", "Trained", "Data until", "Metric", "Score", "95% interval", ""], rows)


def _runs(history: list[Entry], files: set[str]) -> Table:
    rows = [
        [
            moment(entry["time"]),
            _linked(entry["kind"], entry.get("report"), files),
            Cell(entry["outcome"], tone=_TONES.get(entry["outcome"], "plain")),
            entry.get("version") or "",
            entry["text"],
            _linked("validation", entry["validation"], files) if entry.get("validation") in files else "",
        ]
        for entry in history
    ]
    return Table.of(["Time", "Run", "Outcome", "Version", "What happened", ""], rows)


def _linked(text: str, report: str | None, files: set[str]) -> Cell:
    return Cell(text, link=report if report in files else None)
