from typing import Any

from prefect.states import Completed

from foldcast.jobfile import load_job, override
from foldcast.research import Rival
from foldcast.research.rivals import choose_rivals
from foldcast.research.variants import choose_variants
from foldcast.retention import prune_fits
from foldcast.store import Store
from foldcast.tasks.data import read_fresh, validated
from foldcast.tasks.fits import build_features, check_hardware, make_folds
from foldcast.tasks.research_compare import (
    backtest,
    explain_features,
    fit_models,
    publish_comparison,
    rank,
    try_variant,
)
from foldcast.tasks.step import job_flow, job_run, turn


@job_flow(name="compare")
def compare(
    job: str,
    models: list[Rival] = [],  # noqa: B006
    variants: list[str] = [],  # noqa: B006
    shuffled: bool = False,
    explain: bool = True,
) -> Any:
    """Rank models and variants of the job on identical folds, explain the features, and ask whether it pays.

    Args:
        job: The path of the job file.
        models: Further models for the leaderboard, besides those in the job's compare.models.
        variants: The recipe's variants to try, by name, besides the job's own. "all" tries every one.
        shuffled: Also show what shuffled folds would have claimed.
        explain: Measure each feature's importance, SHAP values and dependence on the target.
    """
    spec = load_job(job)
    rivals = choose_rivals(spec, models)

    with turn(spec, "compare"), job_run(spec, "compare") as work:
        check_hardware(spec)
        snapshot, _ = validated(spec, read_fresh(spec, work), work, own_data=False)
        dataset = build_features(spec, snapshot, work / "dataset")
        others = choose_variants(dataset.recipe, variants)
        _, folds = make_folds(dataset, work / "folds")
        fits = fit_models(folds, snapshot, rivals)
        board = rank(fits, rivals)

        entries, claimed = [], None
        for name, variant in others.items():
            entry, more = try_variant(board, name, variant, snapshot, work)
            entries.append(entry)
            fits += more
        if shuffled:
            leaky = override(spec, {"folds": {"kind": "shuffled"}})
            claimed, more = try_variant(board, "shuffled folds", leaky, snapshot, work)
            fits += more

        explained = explain_features(board.job) if explain else []
        pays = backtest(board.job, snapshot)
        outcome = publish_comparison(board, entries, claimed, explained, pays, fits, work)
        prune_fits(Store(spec.name), (fitted.fit.folder for fitted in board.job.fits))
    return Completed(message=" ".join(outcome.verdict), data=outcome)
