"""Forecasts and outcomes in money, and where a year's result came from."""

import pandas as pd
from matplotlib.axes import Axes

from cdrtest.errors import InputError
from cdrtest.plots import style
from cdrtest.plots.style import BLUE, GREY, NAVY, RED, SKY, axes, chosen, key
from cdrtest.study.study import Study

MOST_STEPS = 7
LONGEST_NAME = 52


def totals(study: Study, ax: Axes | None = None, *, basis: str | None = None) -> Axes:
    """The total's forecast range and its outcome, year by year. A loss is positive."""
    if study.capital.market:
        raise InputError("A market has no one total. Select a company, or plot the breaches.")
    rows = study.totals
    rows = rows[(rows["basis"] == chosen(study, basis)) & (rows["forecaster"] == study.model)]
    rows = rows.sort_values(["valuation", "lines"]).drop_duplicates("valuation", keep="last")
    ax, year, breach = axes(ax), rows["valuation"] + 1, rows["cdr"] > rows["q995"]
    ax.axhline(0, color=GREY, linewidth=0.4)
    ax.bar(year, rows["q95"] - rows["q05"], 0.45, rows["q05"], color=SKY, label="90% range")
    ax.use_sticky_edges = False
    ax.hlines(rows["q995"], year - 0.3, year + 0.3, color=NAVY, label="One in 200")
    ax.plot(year[~breach], rows["cdr"][~breach], "o", color="black", label="Outcome")
    if breach.any():
        ax.plot(year[breach], rows["cdr"][breach], "D", color=RED, label="Breach")
    ax.set(xlim=(year.min() - 0.6, year.max() + 0.6), ylabel="Loss")
    style.whole_numbers(ax.xaxis)
    style.amounts(ax.yaxis)
    return key(ax, columns=4)


def by_line(
    study: Study, ax: Axes | None = None, *, valuation: int | None = None, basis: str | None = None
) -> Axes:
    """A waterfall of one year's result by line. By default that is the worst year."""
    parts = study.attribution(valuation, chosen(study, basis)).lines.set_index("triangle")["cdr"]
    if len(parts) > MOST_STEPS:
        large = parts.index.isin(parts.abs().nlargest(MOST_STEPS - 1).index)
        rest = pd.Series({f"The other {(~large).sum():,} lines": parts[~large].sum()})
        parts = pd.concat([parts[large], rest])
    ax, names = axes(ax), [*parts.index, "Total"]
    starts, sizes, colours = _steps(parts)
    ax.barh(range(len(names)), sizes, 0.3, starts, color=colours)
    # Names go above the bars, where a long one has the whole width.
    for k, (name, size) in enumerate(zip(names, sizes, strict=True)):
        place = {"y": k - 0.3, "transform": ax.get_yaxis_transform(), "parse_math": False}
        ax.text(0, s=_fitted(name), **place)
        ax.text(1, s=style.amount(size), ha="right", **place)
    ax.set(ylim=(len(names) - 0.6, -0.8), yticks=[], xlabel="Loss")
    ax.spines["left"].set_visible(False)
    style.amounts(ax.xaxis, most=4)
    return ax


def by_origin(
    study: Study, ax: Axes | None = None, *, valuation: int | None = None, basis: str | None = None
) -> Axes:
    """A waterfall of one year's result by accident year, over all lines."""
    origins = study.attribution(valuation, chosen(study, basis)).origins
    parts = origins.groupby("origin")["cdr"].sum(min_count=1).dropna()
    if parts.empty:
        raise InputError("Your own outcomes are not given by accident year.")
    names = list(map(str, parts.index[-MOST_STEPS:]))
    if len(parts) > MOST_STEPS:
        names[0] = "Older"
        parts = parts.groupby(parts.index.map(lambda y: max(y, parts.index[-MOST_STEPS]))).sum()
    ax, (starts, sizes, colours) = axes(ax), _steps(parts)
    ax.axhline(0, color=GREY, linewidth=0.4)
    ax.bar([*names, "Total"], sizes, 0.62, starts, color=colours)
    ax.use_sticky_edges = False
    ax.set(xlabel="Accident year", ylabel="Loss")
    ax.tick_params("x", labelsize="small")
    style.amounts(ax.yaxis)
    return ax


def _steps(parts: pd.Series) -> tuple[list[float], list[float], list[str]]:
    """Where each bar starts, its size and its colour. The last is the total."""
    colours = [RED if size > 0 else BLUE for size in parts]
    return [0, *parts.cumsum().iloc[:-1], 0], [*parts, parts.sum()], [*colours, NAVY]


def _fitted(name: str) -> str:
    """Long names often differ only at the end, so the middle is left out."""
    name = "".join(filter(str.isprintable, name))
    half = LONGEST_NAME // 2 - 1
    return name if len(name) <= LONGEST_NAME else f"{name[:half]} … {name[-half:]}"
