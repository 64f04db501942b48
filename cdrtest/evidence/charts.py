"""Charts as SVG, one panel a basis. They hold none of the user's text, so no font can fail them."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from threading import Lock
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from cdrtest.evidence import words
from cdrtest.study.analyses.verdicts import TAIL
from cdrtest.study.study import BasisResult

# From Okabe and Ito's palette, which the colour-blind can tell apart.
BLUE, RED, SKY, GREY, BAND = "#0072b2", "#d55e00", "#9fcdea", "#555d68", "#dde1e6"
PEACH = "#f8d0ad"
DASHED: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "dashes": (4, 3)}
STYLE = {
    "font.size": 8,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "text.parse_math": False,
}
WIDTH = 6.7
_SETTINGS = Lock()
"""matplotlib's settings are global, so threads draw one at a time."""
Results = Mapping[str, BasisResult]


def chart(draw: Callable[..., Figure]) -> Callable[..., str]:
    @wraps(draw)
    def svg(*data: Any, salt: str = "") -> str:
        text, ids = io.StringIO(), {"svg.hashsalt": draw.__name__ + salt}
        with _SETTINGS, matplotlib.style.context([STYLE, ids], after_reset=True):
            figure = draw(*data)
            FigureCanvasSVG(figure).print_svg(  # type: ignore[no-untyped-call]
                text, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
            )
        markup = re.sub(r'<g id="[\w.]+"', "<g", text.getvalue())
        return re.sub(r"\s+", " ", markup[markup.index("<svg") :])

    return svg


def _panels(
    names: Any, *heights: float, left: float = 0.66, key: bool = True
) -> tuple[Figure, Iterator[tuple[Any, ...]]]:
    """A column of axes for each basis, two abreast. Automatic layout would be slow."""
    above, gap, abreast = 0.24, 0.5, min(len(names), 2)
    row = above + sum(heights) + gap * (len(heights) - 1) + 0.42
    height = row * -(-len(names) // 2) + 0.26 * key
    figure, span = Figure((WIDTH, height)), WIDTH / max(abreast, 1.5)
    columns = []
    for k, name in enumerate(names):
        x = (WIDTH - span * abreast) / 2 + k % 2 * span + left
        top, axes = height - above - k // 2 * row, []
        for tall in heights:
            box = x / WIDTH, (top - tall) / height, (span - left - 0.18) / WIDTH, tall / height
            axes.append(figure.add_axes(box))
            top -= tall + gap
        axes[0].set_title(words.capital(words.basis(name)))
        columns.append((name, *axes))
    return figure, iter(columns)


def _label(axes: Axes, x: str, y: str) -> None:
    """A label that ends in % makes its axis one of percentages."""
    inches = axes.get_position().size * axes.figure.get_size_inches()  # type: ignore[union-attr]
    for axis, label in ((axes.xaxis, x), (axes.yaxis, y)):
        axis.set_label_text(label.removesuffix(" %"))
        if label:
            whole = label in ("Opening valuation", "Cases")
            axis.set_major_locator(
                MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10], min_n_ticks=1)
            )
        if label.endswith(" %"):
            axis.set_major_formatter(FuncFormatter(lambda value, _: words.level(round(value, 6))))
    axes.xaxis.set_label_coords(0.5, -0.24 / inches[1])
    axes.yaxis.set_label_coords(-0.48 / inches[0], 0.5)


def _key(figure: Figure) -> Figure:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="lower center", ncols=5, borderaxespad=0)
    return figure


@chart
def zones(cases: pd.DataFrame) -> Figure:
    """The share of outcomes in each part of the forecast, under the shares that are due."""
    parts = {"Below the 10th percentile": SKY, "Central 80%": BAND}
    parts |= {"90th to 99.5th": PEACH, "Above the 99.5th: a breach": RED}
    passed = [cases["percentile"] >= 0.1, *(cases["cdr"] > cases[q] for q in ("q90", "q995"))]
    above = pd.concat(passed, axis=1).groupby(cases["basis"], sort=False).mean()
    shares = -np.diff([[0.9, 0.1, 1 - TAIL], *above.to_numpy()], prepend=1, append=0)
    names = ["Due", *(words.capital(words.basis(name)) for name in above.index)]
    height, left = 0.23 * len(names) + 0.26, 0.011 * max(map(len, names)) + 0.01
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((left, 0.26 / height, 0.93 - left, 1 - 0.26 / height))
    for share, end, (label, colour) in zip(
        shares.T, shares.cumsum(1).T, parts.items(), strict=True
    ):
        bars = axes.barh(names, share, 0.8, end - share, color=colour, label=label)
        if colour == RED:
            axes.bar_label(bars, list(map(words.percent, share)), padding=3, weight="bold")
        else:
            texts = [words.percent(x) if x > 0.06 else "" for x in share]
            axes.bar_label(bars, texts, label_type="center")
    axes.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xticks=[], frame_on=False)
    axes.tick_params(length=0)
    return _key(figure)


@chart
def reliability(results: Results) -> Figure:
    figure, panels = _panels(results, 1.7, 0.55)
    for name, main, counts in panels:
        bins = results[name].score.bins
        wide = max(1.15 * bins["forecast"].max(), 0.01)
        tall = max(wide, 1.05 * bins[["observed", "band_high"]].to_numpy().max())
        band = {"color": BAND, "linewidth": 6, "label": "Consistent with the forecast"}
        main.vlines(bins["forecast"], bins["band_low"], bins["band_high"], **band)
        main.plot([0, 1], [0, 1], label="Perfect", **DASHED)
        main.plot(bins["forecast"], bins["observed"], "o-", color=BLUE, label="Observed")
        main.set(xlim=(-0.03 * wide, min(wide, 1.03)), ylim=(-0.03 * tall, min(tall, 1.03)))
        _label(main, "Forecast probability %", "Observed event rate %")
        bars = counts.bar(range(len(bins)), bins["cases"], color=SKY, label="Cases")
        counts.bar(range(len(bins)), bins["events"], color=BLUE, label="Events")
        if len(bins) <= 12:
            counts.bar_label(bars, fmt=words.count, fontsize=6.5)
        counts.set(ylim=(0, 1.25 * bins["cases"].max()), xticks=[])
        _label(counts, "", "Cases")
        counts.yaxis.set_major_locator(MaxNLocator(2, integer=True))
        counts.set_xlabel("Bins, from the lowest probability to the highest")
        counts.xaxis.set_label_coords(0.5, -0.12)
    return _key(figure)


@chart
def decomposition(results: Results) -> Figure:
    figure, panels = _panels(results, 1.25, left=0.92, key=False)
    labels = ["Uncertainty", "+ Reliability", "− Resolution", "+ Remainder", "= QPS"]
    most = max(
        max(r.score.qps, r.score.uncertainty + r.score.reliability) for r in results.values()
    )
    for name, axes in panels:
        score = results[name].score
        steps = [score.uncertainty, score.reliability, -score.resolution, score.remainder]
        ends = np.cumsum(steps)
        colours = [GREY, *(RED if step > 0 else BLUE for step in steps[1:]), GREY]
        starts, sizes = np.array([0, *ends[:-1], 0]), np.array([*steps, score.qps])
        axes.barh(labels, sizes, 0.65, starts, color=colours)
        for k, end in enumerate(np.maximum(starts, starts + sizes)):
            text = words.fine_percent(abs(sizes[k]) if k == 2 else sizes[k])
            axes.annotate(text, (end, k), (3, 0), textcoords="offset points", va="center")
        axes.set(xlim=(0, 1.3 * max(most, 0.001)), ylim=(4.6, -0.6))
        _label(axes, "Mean squared error of the probability %", "")
    return figure


@chart
def triggers(results: Results) -> Figure:
    figure, panels = _panels(results, 1.4)
    for name, axes in panels:
        loss = results[name].score.murphy_diagram
        axes.plot(loss["theta"], loss["baseline"], label="Average rate", **DASHED)
        axes.plot(loss["theta"], loss["forecast"], color=BLUE, label="Forecast")
        axes.set(xlim=(0, 1), ylim=(0, None))
        _label(axes, "Probability that triggers action %", "Mean loss %")
    return _key(figure)


@chart
def distribution(results: Results) -> Figure:
    figure, panels = _panels(results, 1.9, 1.2)
    for name, plot, bars in panels:
        pp, counts = results[name].percentiles.pp, results[name].percentiles.histogram
        band = {"color": BAND, "linewidth": 0, "label": "Consistent with the forecast"}
        plot.fill_between(pp["nominal"], pp["band_low"], pp["band_high"], **band)
        plot.plot([0, 1], [0, 1], label="Perfect", **DASHED)
        plot.plot(pp["nominal"], pp["observed"], color=BLUE, label="Observed")
        plot.set(xlim=(0, 1), ylim=(0, 1))
        _label(plot, "Percentile of the forecast %", "Outcomes at or below it %")
        edges = [*counts["lower"], 1]
        bars.stairs(counts["band_high"], edges, baseline=counts["band_low"], fill=True, color=BAND)
        bars.axhline(counts["expected"].iloc[0], **DASHED)
        bars.stairs(counts["cases"], edges, color=BLUE, linewidth=1.3)
        bars.set(xlim=(0, 1), ylim=(0, None))
        _label(bars, "Percentile at which the outcome fell %", "Cases")
    return _key(figure)


def _estimates(axes: Axes, rows: pd.DataFrame, column: str, places: Any, upright: bool) -> None:
    """Skill or the breach rate as dots, with their intervals and the benchmark."""
    low, high = (rows[f"{column}_{end}"].clip(-1e3, 1) for end in ("low", "high"))
    bars, rule = (axes.vlines, axes.axhline) if upright else (axes.hlines, axes.axvline)
    bars(places, low, high, color=SKY, linewidth=3, label="Interval")
    rule(1 - TAIL if column == "tail" else 0, label="Benchmark", **DASHED)
    points = (places, rows[column]) if upright else (rows[column], places)
    axes.plot(*points, "o", color=BLUE, label="Observed", clip_on=False)


def _skill_range(rows: pd.DataFrame) -> tuple[float, float]:
    """Every estimate is within it, though an interval may run on below −100%."""
    floor = np.fmin(np.fmax(rows["skill_low"].min(), -1), rows["skill"].min())
    return np.fmin(floor, 0) - 0.04, np.fmax(rows["skill_high"].max(), 0) + 0.04


@chart
def by_year(years: pd.DataFrame) -> Figure:
    figure, panels = _panels(years["basis"].unique(), 1.3, 1.3)
    for name, tail, skill in panels:
        own = years[years["basis"] == name]
        year = own["group"].astype(int)
        for axes, column in ((tail, "tail"), (skill, "skill")):
            _estimates(axes, own, column, year, upright=True)
            axes.set_xlim(year.min() - 0.6, year.max() + 0.6)
        if own["skill"].isna().all():
            alike = "Undefined: in each year the\noutcomes were all alike"
            skill.text(0.5, 0.15, alike, ha="center", color=GREY, transform=skill.transAxes)
        tail.set_ylim(0, max(1.05 * years["tail_high"].max(), 0.02))
        skill.set_ylim(_skill_range(years))
        _label(tail, "Opening valuation", "Breach rate %")
        _label(skill, "Opening valuation", "Skill %")
    return _key(figure)


@chart
def paid_and_incurred(both: pd.DataFrame) -> Figure:
    """`both` has a row a case, indexed by valuation, and its figures by basis."""
    figure, panels = _panels(["surprises", "reserves"], 2.1, key=False)
    (_, dots), (_, line) = panels
    # A market's points would overprint, and swell the page.
    points = both["standardised"].clip(-5, 5).round(1).drop_duplicates()
    dots.plot([-5, 5], [-5, 5], **DASHED)
    size = np.clip(40 / np.sqrt(len(points)), 1.5, 4)
    dots.plot(points["paid"], points["incurred"], "o", color=BLUE, alpha=0.6, ms=size, mew=0)
    _label(dots, "CDR on paid, in sds", "CDR on incurred, in sds")
    reserves = both["opening_reserve"].groupby("valuation").sum()
    ratio = reserves["paid"] / reserves["incurred"]
    line.axhline(1, **DASHED)
    line.plot(ratio.index, ratio, "o", color=BLUE)
    line.set_xlim(ratio.index.min() - 0.6, ratio.index.max() + 0.6)
    line.set_ylim(0, 1.15 * max(ratio.max(), 1))
    _label(line, "Opening valuation", "Paid basis over incurred basis %")
    return figure


@chart
def market(curves: pd.DataFrame) -> Figure:
    figure, panels = _panels(curves["basis"].unique(), 1.8)
    for name, axes in panels:
        own = curves[curves["basis"] == name]
        axes.plot(own["surprise"], own["normal"], label="Normal", **DASHED)
        axes.plot(own["surprise"], own["market"], color=RED, label="Schedule P market")
        axes.step(own["surprise"], own["own"], color=BLUE, linewidth=1.8, label="This study")
        axes.set(xlim=(-6, 6), ylim=(0, 1.01))
        _label(axes, "CDR in Merz-Wüthrich sds", "Cases at or below it %")
    return _key(figure)


@chart
def challengers(ranked: pd.DataFrame, column: str) -> Figure:
    """Of `skill` or `tail`."""
    tall = 0.2 * ranked["basis"].value_counts().max() + 0.15
    figure, panels = _panels(ranked["basis"].unique(), tall, left=1.16)
    skill = column == "skill"
    for name, axes in panels:
        own = ranked[ranked["basis"] == name]
        place = np.arange(len(own))
        _estimates(axes, own, column, place, upright=False)
        axes.set_yticks(place, own["forecaster"])
        axes.set_ylim(len(own) - 0.4, -0.6)
        axes.set_xlim(_skill_range(ranked) if skill else (0, 1.05 * ranked["tail_high"].max()))
        _label(axes, "Skill %" if skill else "Breach rate %", "")
    return _key(figure)


@chart
def bands(cases: pd.DataFrame) -> Figure:
    """One triangle's forecasts and outcomes, as shares of the opening reserve."""
    figure, panels = _panels(cases["basis"].unique(), 1.3)
    for name, axes in panels:
        own = cases[cases["basis"] == name]
        year, breach = own["valuation"], own["cdr"] > own["q995"]
        share = own[["mean", "sd", "q995", "cdr"]].div(own["opening_reserve"], axis=0)
        low, high = share["mean"] - share["sd"], share["mean"] + share["sd"]
        wide = min(60 / len(year), 11)
        axes.vlines(year, low, high, color=SKY, linewidth=wide, label="Forecast mean ± 1 sd")
        tick = {"color": GREY, "markersize": wide, "markeredgewidth": 1.3}
        axes.plot(year, share["q995"], "_", label="99.5th percentile", **tick)
        axes.axhline(0, color=GREY, linewidth=0.4)
        axes.plot(year[~breach], share["cdr"][~breach], "o", color="black", label="Outcome")
        if breach.any():
            axes.plot(year[breach], share["cdr"][breach], "D", color=RED, label="Breach")
        axes.set_xlim(year.min() - 0.6, year.max() + 0.6)
        _label(axes, "Opening valuation", "CDR over reserve %")
    return _key(figure)
