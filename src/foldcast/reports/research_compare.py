"""The comparison report."""

from dataclasses import dataclass

from foldcast.job import Job
from foldcast.reports import plots
from foldcast.reports.page import Headline, write_page
from foldcast.reports.plots import Plot
from foldcast.reports.research_tables import as_table
from foldcast.reports.tables import Estimate, Table, capital
from foldcast.research import tables
from foldcast.research.comparison import Compared
from foldcast.research.dependence import INFORMATION_ROWS, MIC_ROWS
from foldcast.research.explain import Explanation
from foldcast.research.paying import LEAKY, LOSES, PAYS, Pays, basis_points

_FEATURES_DRAWN = 12


@dataclass(frozen=True)
class _ExplanationView:
    facts: Explanation
    importance: Plot
    shap: Plot
    effects: Plot | None
    table: Table


def write_compare_report(job: Job, compared: Compared) -> Plot:
    """Returns the plot of the scores."""
    boards = tables.boards(compared)
    entries = [entry for entries in boards.values() for entry in entries]
    blend = next(entry for entry in compared.leaderboard if entry.name == "blend")
    # The naive baseline is often so far off that the others would shrink to one dot.
    drawn = [entry for entry in entries if entry.name != "naive"]
    scores = plots.intervals(
        capital(compared.metric), {"": {e.name: e.score for e in drawn}}, ("the blend", blend.score.value)
    )
    gains = {entry.name: entry.gain for entry in drawn}
    write_page(
        compared.report,
        "research_compare.html",
        job.name,
        job.simulated,
        compared=compared,
        headline=headline(compared),
        scores=scores,
        gains=plots.intervals("Gain on the blend, paired", {"": gains}, ("no gain", 0)),
        boards={title: as_table(tables.leaderboard(own, compared.metric)) for title, own in boards.items()},
        explanations=[_explanation(explanation) for explanation in compared.explanations],
        samples={"information": INFORMATION_ROWS, "mic": MIC_ROWS},
        pays=compared.pays and _pays(compared.pays),
    )
    return scores


def headline(compared: Compared) -> Headline:
    entries = (*compared.leaderboard, *compared.additions, *compared.variants)
    if any(entry.finding == "better" for entry in entries):
        return Headline("warn", "Something beats the job as it stands", compared.verdict)
    return Headline("good", "Nothing beats the job as it stands", compared.verdict)


def pays_headline(pays: Pays) -> Headline:
    if not pays.portfolio:
        return Headline("plain", "No portfolio", pays.verdict)
    if pays.answer == LOSES:
        return Headline("bad", "A loss after fees", pays.verdict)
    if pays.answer == LEAKY:
        return Headline("bad", "This backtest is leaky", pays.verdict)
    return Headline("good" if pays.answer == PAYS else "warn", "A profit after fees", pays.verdict)


def _explanation(found: Explanation) -> _ExplanationView:
    added = {facts.name: _scaled(facts.importance, 100) for facts in found.features[:_FEATURES_DRAWN]}
    sizes = {facts.name: sum(facts.shap.values()) / len(facts.shap) for facts in found.features}
    largest = dict(sorted(sizes.items(), key=lambda pair: -pair[1])[:_FEATURES_DRAWN])
    tenths = [str(number) for number in range(1, 11)]
    title = "Mean SHAP value, from the feature's lowest tenth to its highest"
    return _ExplanationView(
        facts=found,
        importance=plots.intervals("Error added by shuffling it, %", {"": added}, bars=True),
        shap=plots.intervals("Mean size of its SHAP value", {"": largest}, bars=True),
        effects=plots.lines(title, tenths, found.effects, wide=True) if found.effects else None,
        table=as_table(tables.features(found)),
    )


def _pays(pays: Pays) -> dict[str, object]:
    excess = {str(number): _scaled(d.excess, 1e4) for number, d in enumerate(pays.deciles, start=1)}
    curve = None
    if found := pays.portfolio:
        names = {"gross": "before fees", "net": f"after {basis_points(found.fee)}"}
        lines = {name: [100 * value for value in found.curve[key]] for key, name in names.items()}
        curve = plots.lines(
            f"Profit in % of capital, by day since {pays.start[:10]}", found.curve["day"], lines
        )
    title = "Excess return in bp, by forecast decile"
    return {
        "headline": pays_headline(pays),
        "curve": curve,
        "hold": found and found.hold,
        "portfolio": as_table(tables.portfolio(pays)),
        "by_decile": plots.intervals(title, {"": excess}, bars=True) if excess else None,
        "deciles": as_table(tables.deciles(pays)),
    }


def _scaled(score: object, factor: float) -> tuple[float, ...]:
    return tuple(factor * part for part in Estimate.of(score))
