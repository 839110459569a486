import itertools
import json

import numpy as np
import pandas as pd
import pytest

from foldcast import JobError, load_job
from foldcast.dataset import build_dataset
from foldcast.expectations.gate import run_gate
from foldcast.recipes import recipe_for
from foldcast.recipes.crypto.simulate import simulate_bars
from foldcast.rows import bad_rows, read_job_rows
from foldcast.snapshot import Snapshot

PRICES = ["Open", "High", "Low", "Close"]


def market(steps=500, assets=2, **settings):
    return simulate_bars(steps, assets, flaws=False, **settings)


@pytest.fixture
def gate(tmp_path, write_job):
    """Validates bars as one job's growing data. `gate.snapshot` is the last call's."""
    runs, name = itertools.count(), tmp_path.name

    def run(bars, **settings):
        bars.to_csv(tmp_path / "bars.csv", index=False)
        run.job = load_job(write_job(tmp_path, name=name, recipe="crypto", **{"data": "bars.csv"} | settings))
        recipe, folder = recipe_for(run.job), tmp_path / f"run{next(runs)}"
        run.snapshot = Snapshot.of(read_job_rows(recipe), folder)
        return run_gate(recipe, run.snapshot, folder)

    return run


def unmet(verdict):
    return {finding.name or finding.text: finding.count for finding in verdict.findings if not finding.passed}


def test_clean_bars_pass_and_results_are_saved_as_strict_json(gate):
    verdict = gate(market())
    assert (verdict.passed, verdict.rows, verdict.quarantined, unmet(verdict)) == (True, 1000, 0, {})
    assert (verdict.first, verdict.last) == ("2024-01-01T00:00:00Z", "2024-01-01T08:19:00Z")
    suite = json.loads((verdict.results / "rows.suite.json").read_text())
    assert "expect_column_values_to_be_unique" in {own["type"] for own in suite["expectations"]}


def test_each_kind_of_bad_row_is_quarantined_with_its_reason(gate):
    bars = market(1000).astype({"Open": object})
    faults = [
        ("Volume", -1, "Volume is finite and not negative"),
        ("Count", -1, "Count is finite and not negative"),
        ("VWAP", np.inf, "VWAP is finite"),
        ("Close", 0, "Close is positive"),
        ("High", 1e-9, "High is at least Open"),
        ("Low", 1e9, "Close is at least Low"),
        ("Close", np.nan, "Close has a value"),
        ("Open", "=1+1", "Open is not a number"),
        ("timestamp", 60, "near the rest"),
        ("timestamp", 9_999_999_960, "not in the future"),
        ("timestamp", bars["timestamp"][110] + 7, "regular grid"),
    ]
    for number, (column, value, _) in enumerate(faults, start=1):
        bars.loc[10 * number, column] = value
    bars.loc[500, "VWAP"] = np.nan
    verdict = gate(bars)
    listed = pd.read_csv(verdict.quarantine)
    assert verdict.passed
    assert listed["at row"].tolist() == [10 * number + 1 for number in range(1, 12)]
    for reasons, (_, _, expected) in zip(listed["reasons"], faults, strict=True):
        assert expected in reasons
    assert (verdict.first, verdict.last) == ("2024-01-01T00:00:00Z", "2024-01-01T16:39:00Z")
    json.loads((verdict.results / "rows.results.json").read_text(), parse_constant=pytest.fail)
    assert len(build_dataset(gate.job, gate.snapshot, gate.snapshot.folder).rows()) < 2000 - 11 - 30


@pytest.mark.parametrize("seed", range(3))
def test_the_gate_and_prediction_agree_on_which_rows_are_bad(gate, seed):
    random, bars = np.random.default_rng(seed), market()
    for _ in range(60):
        column = random.choice([*PRICES, "Volume", "Count", "VWAP"])
        bars.loc[random.integers(1000), column] = random.choice([np.nan, np.inf, -np.inf, 0, -1, 1e6])
    gate(bars)
    _, good = gate.snapshot.screened()
    assert 10 < (~good).sum() < 60
    assert (bad_rows(recipe_for(gate.job), gate.snapshot.frame()) == ~good).all()


def test_identical_rows_collapse_and_conflicting_ones_are_quarantined(gate):
    bars = market()
    verdict = gate(pd.concat([bars, bars[:50], bars[60:61].assign(Volume=1.0)]))
    assert (verdict.passed, verdict.rows, verdict.quarantined) == (True, 1051, 2)


def test_a_row_quarantined_for_its_volume_still_lends_its_close_to_labels(gate):
    bars, labels = market(), []
    for volume in (5.0, -5.0):
        bars.loc[400, "Volume"] = volume
        gate(bars, options={"beta_window": 50})
        labels.append(build_dataset(gate.job, gate.snapshot, gate.snapshot.folder).labels(0))
    np.testing.assert_array_equal(np.delete(labels[0], 400), labels[1])


@pytest.mark.parametrize(("bad", "passed"), [(10, True), (11, False)])
def test_the_tolerance_is_one_percent(gate, bad, passed):
    bars = market()
    bars.loc[: bad - 1, "Volume"] = -1
    assert gate(bars).passed is passed


def test_one_corrupt_day_cannot_hide_in_good_history(gate):
    bars = market(2000)
    bars.loc[:19, "Volume"] = -1
    assert gate(bars[:3800]).passed
    assert gate(bars[:3820]).passed
    bars.loc[3990:, "Volume"] = -1
    for _ in range(2):
        assert "10 of 180 new rows are bad, and the tolerance is 5" in gate(bars).reason
    assert gate(bars, validation={"tolerance": {"rows": 10}}).passed


def test_nor_can_a_corrupt_file_that_is_added_to_the_list(gate, tmp_path):
    bars = market(5050)
    bars[10_000:].assign(Volume=-1).to_csv(tmp_path / "day.csv", index=False)
    assert gate(bars[:10_000]).passed
    assert "100 of 100 new rows are bad" in gate(bars[:10_000], data=["bars.csv", "day.csv"]).reason


def test_a_refusal_quotes_an_unreadable_cell(gate):
    bars = market().astype({"Volume": object})
    bars.loc[::20, "Volume"] = "none?"
    assert "Volume is not a number: 'none?'" in gate(bars).reason


def test_too_few_rows_are_refused(gate):
    assert "at least 500 good rows (validation.min_rows)”, but found 40" in gate(market(20)).reason


def test_outages_gaps_and_idle_bars_pass_with_a_note(gate):
    bars = market(3000, 3)
    bars.loc[900:902, "Volume"] = 0
    bars.loc[(bars["Asset_ID"] == 1) & (bars.index < 600), PRICES] = 7.0
    gone = (bars["Asset_ID"] == 2) & (bars.index > 3000)
    verdict = gate(bars[~gone].drop(index=[*range(1500, 1800), 2100]))
    assert verdict.passed
    assert unmet(verdict) == {
        "outages": 1,
        "gaps": 1,
        "zero_volume": 3,
        "stuck_price": 1,
        "vanished_asset": 1,
    }


def test_collapsed_volume_is_refused_unless_the_job_waives_it(gate):
    bars = market(24 * 20, interval=3600)
    bars.loc[len(bars) - 48 :, "Volume"] *= 0.03
    assert "usual volume" in gate(bars).reason
    assert gate(bars, validation={"actions": {"volume_collapse": "note"}}).passed


def test_a_frozen_feed_is_refused(gate):
    bars = market()
    bars.loc[700:, PRICES] = 7.0
    assert "validation.actions.frozen_feed" in gate(bars).reason


def test_a_jump_in_price_is_noted_with_its_asset_and_time(gate):
    bars = market()
    bars.loc[(bars.index >= 600) & (bars["Asset_ID"] == 1), PRICES] /= 30
    verdict = gate(bars)
    assert (verdict.passed, unmet(verdict)) == (True, {"price_jump": 1})
    [sample] = next(finding for finding in verdict.findings if not finding.passed).samples
    assert (sample["asset"], sample["jumped at"]) == ("1", "2024-01-01 05:00:00")


def test_a_feed_older_than_the_limit_is_refused(gate):
    assert "validation.max_age" in gate(market(), validation={"max_age": "6h"}).reason


def test_a_job_adds_its_own_expectations(gate):
    bars = market()
    bars.loc[3, "Count"] = 1e9
    rows = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "Count", "max_value": 1e8}}
    table = {"type": "expect_column_mean_to_be_between", "kwargs": {"column": "Close", "max_value": 0}}
    assert gate(bars, validation={"expectations": [rows]}).quarantined == 1
    assert "Expect column mean to be between" in gate(bars, validation={"expectations": [table]}).reason


@pytest.mark.parametrize(
    ("validation", "message"),
    [
        ({"expectations": [{"type": "expect_column_values_to_be_betwen"}]}, "Did you mean"),
        ({"expectations": [{"type": "expect_column_values_to_be_between"}]}, "kwargs .* are wrong"),
        (
            {"expectations": [{"type": "expect_column_values_to_be_null", "kwargs": {"column": "x"}}]},
            "columns are",
        ),
        ({"actions": {"gap": "refuse"}}, "Choose from .*gaps"),
    ],
)
def test_a_wrong_expectation_is_a_fault_of_the_job(gate, validation, message):
    with pytest.raises(JobError, match=message):
        gate(market(), validation=validation)
