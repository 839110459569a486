import base64
import math
import random
from xml.etree import ElementTree

import pytest

from foldcast.bootstrap import Score
from foldcast.reports import markdown, plots
from foldcast.reports.shapes import Scale
from foldcast.reports.tables import Table, aligned, heat_map, moment, number, percent

SVG = "{http://www.w3.org/2000/svg}"


def words(plot):
    return [text.text for text in ElementTree.fromstring(plot.svg).iter(f"{SVG}text")]


def paths(plot):
    return [path.get("d") for path in ElementTree.fromstring(plot.svg).iter(f"{SVG}path") if path.get("d")]


@pytest.mark.parametrize(
    ("value", "shown"),
    [(1234567, "1,234,567"), (0.012345, "0.01235"), (64854.3, "64,854"), (-0.0, "0"), (math.nan, "–")],
)
def test_numbers_are_short(value, shown):
    assert number(value) == shown


def test_a_share_is_never_rounded_to_none_or_all():
    shown = [percent(share).text for share in (0, 1e-7, 0.5, 1 - 1e-7, 1)]
    assert shown == ["0%", "<0.01%", "50.00%", ">99.99%", "100%"]


def test_scores_in_a_table_share_their_decimal_places():
    scores = [Score(0.05129, 0.0313, 0.0709), Score(-0.00001, math.nan, math.nan), None]
    shown = [(value.text, interval.text) for value, interval in aligned(scores)]
    assert shown == [("0.0513", "0.0313 to 0.0709"), ("0.0000", "–"), ("–", "–")]


def test_times_are_shortened_and_day_numbers_left_alone():
    times = ["2021-04-02T00:00:00Z", "2021-04-02T05:17:00Z", "day 5 09:40:03"]
    assert [moment(time) for time in times] == ["2021-04-02", "2021-04-02 05:17", "day 5 09:40:03"]


def test_a_heat_map_shades_by_place_in_the_range():
    [row] = heat_map("", ["a"], list("wxyz"), [[1.0, 2.0, 5.0, math.nan]]).rows
    assert [cell.shade for cell in row] == [None, 0, 0.25, 1, 0]


def test_an_interval_is_drawn_between_the_ticks_of_its_bounds():
    plot = plots.intervals("t", {"": {"a": Score(2, 1, 4), "b": Score(0, 0, 5)}})
    ticks = {text.text: text.get("x") for text in ElementTree.fromstring(plot.svg).iter(f"{SVG}text")}
    first_interval, first_dot = (path.split("M")[1] for path in paths(plot))
    assert first_interval.startswith(f"{ticks['1']} ") and first_interval.endswith(f"H{ticks['4']}")
    assert first_dot.startswith(f"{ticks['2']} ")


def test_an_unknown_figure_breaks_a_line():
    line, _dots = paths(plots.lines("t", list("abcde"), {"": [1, 2, None, 4, 5]}))
    assert (line.count("M"), line.count("L")) == (2, 2)


@pytest.mark.parametrize(
    "figures", [[], [None], [0, 0], [math.nan, math.inf], [1e200, 3e200], [1e-200, -1e-200], [1, 1 + 1e-15]]
)
def test_degenerate_figures_still_make_a_plot(figures):
    labels = [f"row {position}" for position in range(len(figures))]
    for plot in (
        plots.lines("t", labels, {"": figures}),
        plots.intervals("t", {"": dict(zip(labels, figures, strict=True))}, bars=True),
    ):
        assert set(labels) <= set(words(plot))
        assert not any("nan" in path or "inf" in path for path in paths(plot))


def test_markup_in_a_plot_stays_text():
    plot = plots.intervals('"><script>', {"</svg><b>": {"$x$ <i>&\x00": 1}})
    assert {"$x$ <i>& ", "</svg><b>"} <= set(words(plot))
    image = ElementTree.fromstring(base64.b64decode(plot.data_uri.partition(",")[2]))
    assert image.get("aria-label") == '"><script>'


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("label_5 is -0.5", "label_5 is -0.5"),
        ("<b>&", "&#60;b&#62;&#38;"),
        ("![a](b)", "!&#91;a&#93;(b)"),
        ("_a_ *b*", "&#95;a&#95; &#42;b&#42;"),
        ("a|b\n# c", "a&#124;b &#35; c"),
        ("http://a.test www.a.test a@a.test", "http\u2060://a.test www\u2060.a.test a\u2060@a.test"),
    ],
)
def test_markup_in_markdown_stays_text(given, written):
    assert markdown.text(given) == written


def test_a_long_markdown_table_says_how_much_it_leaves_out():
    lines = markdown.table(Table.of(["name", "n"], [["a", n] for n in range(70)])).splitlines()
    assert lines[:3] == ["| name | n |", "| :-- | --: |", "| a | 0 |"]
    assert lines[-3:] == ["| a | 59 |", "", "And 10 more rows."]


def test_a_scale_holds_its_values_whatever_their_size():
    draw = random.Random(0)
    for _ in range(300):
        low = draw.uniform(-1, 1) * 10 ** draw.uniform(-12, 12)
        high = low + abs(low) * 10 ** draw.uniform(-8, 4)
        scale = Scale([low, high])
        assert 0 <= scale.project(low, 0, 400) <= scale.project(high, 0, 400) <= 400
        assert 4 <= len(scale.ticks()) <= 10
