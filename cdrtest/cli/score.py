"""`cdrtest score`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cdrtest.cli.findings import interval
from cdrtest.cli.terminal import note, say, show
from cdrtest.errors import InputError

if TYPE_CHECKING:
    from cdrtest.arrays import Floats, Ints
    from cdrtest.data import Table
    from cdrtest.validation import Score

app = typer.Typer()
MOST_GROUPS = 1000
HEADINGS = {
    "forecast": ("probability", "prob", "forecast", "p"),
    "outcome": ("event", "outcome", "happened", "occurred", "observed", "actual", "result"),
}
FIGURES = {
    "uncertainty": "Uncertainty (unskilled QPS)",
    "reliability": "+ Reliability",
    "resolution": "- Resolution",
    "remainder": "+ Remainder",
    "qps": "= QPS",
    "skill": "Skill",
    "mcb": "Miscalibration, without bins",
    "dsc": "Discrimination, without bins",
    "log_score": "Log score",
    "roc_area": "ROC area",
}


def _column(text: str) -> Any:
    return typer.Option(metavar="COL", help=text)


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help="A table with one forecast and outcome a row.")],
    forecast: Annotated[str, _column("As 0.12 or 12%. By default, probability.")] = "",
    outcome: Annotated[str, _column("1 or 0, yes or no. By default, event.")] = "",
    cluster: Annotated[
        list[str] | None, _column("Labels rows that may share shocks. May be repeated.")
    ] = None,
    by: Annotated[str | None, _column("Also score each of its values apart.")] = None,
    weight: Annotated[str | None, _column("Each row's weight.")] = None,
    bins: Annotated[
        str | None, typer.Option(metavar="N|0,0.1,0.5,1", help="Equal-count bins, or edges.")
    ] = None,
    midpoint: Annotated[bool, typer.Option("--midpoint", help="Take each bin's midpoint.")] = False,
    percent: Annotated[bool | None, typer.Option(help="Read 12 as 12%.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet to read.")] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Score any probability forecasts against what happened."""
    import numpy as np
    import pandas as pd

    from cdrtest import validation
    from cdrtest.data import read_table
    from cdrtest.output import json_text

    options: dict[str, Any] = {"bins": _bins(bins), "represent": "midpoint" if midpoint else "mean"}
    expected = [forecast, outcome, *HEADINGS["forecast"], *HEADINGS["outcome"]]
    table = read_table(file, sheet, expect=[*filter(None, expected)], decimal=decimal)
    forecast, outcome = (
        forecast or _default(table, "forecast"),
        outcome or _default(table, "outcome"),
    )
    known = table.texts(outcome) != ""
    # Where nothing is marked "no", a blank may well mean that.
    if not known.all() and not table.take(known).flags(outcome).all():
        note(f"Rows left out, since their outcome is blank: {(~known).sum():,}.")
        table = table.take(known)
    probability, event = _probabilities(table, forecast, percent), table.flags(outcome)
    weights = table.numbers(weight) if weight else np.ones(len(table))
    table.refuse(~(weights > 0), weight or "", "a positive weight")
    clusters = {name: _labels(table, name)[0] for name in cluster or ()}

    def scored(rows: Ints | slice) -> Score:
        return validation.score(
            probability=probability[rows],
            event=event[rows],
            weights=weights[rows],
            clusters={name: codes[rows] for name, codes in clusters.items()},
            **options,
        )

    groups = {}
    if by:
        codes, names = _labels(table, by)
        if len(names) > MOST_GROUPS:
            raise InputError(f"--by {by} has {len(names):,} values; the limit is {MOST_GROUPS:,}.")
        members = pd.Series(codes).groupby(codes).indices
        groups = {name: scored(np.asarray(members[code])) for code, name in enumerate(names)}
    result = scored(slice(None))
    if json:
        parts = [{"group": name, **_record(each)} for name, each in groups.items()]
        typer.echo(json_text(_record(result) | ({"by": parts} if by else {})).encode(), nl=False)
    else:
        say(f"{table.source}: '{forecast}' against '{outcome}'")
        _show(result, bool(clusters))
        if by:
            _show_groups(by, groups)
    for name in result.conditional_on:
        note(f"'{name}' has too few values to allow for, so the results are conditional on them.")


def _bins(text: str | None) -> int | list[float] | None:
    if text is None:
        return None
    try:
        edges = [float(x.strip().removesuffix("%")) / 100 ** ("%" in x) for x in text.split(",")]
    except ValueError:
        raise InputError(
            f"--bins is '{text}'. Give a number, or edges as in 0,0.1,0.5,1."
        ) from None
    return int(text) if text.isdecimal() else edges


def _default(table: Table, option: str) -> str:
    """The first usual heading, passing over one such as Event whose cells are wordings."""
    found = [column for name in HEADINGS[option] if (column := table.find(name))]
    if not found:
        raise InputError(
            f"{table.source}: there is no column '{HEADINGS[option][0]}' among "
            f"{', '.join(table.columns[:20])}. Name it with --{option}."
        )
    for column in found if option == "outcome" else ():
        with suppress(InputError):
            written = table.texts(column) != ""
            table.take(written & (written.cumsum() <= 3)).flags(column)
            return column
    return found[0]


def _probabilities(table: Table, column: str, percent: bool | None) -> Floats:
    from cdrtest.validation.percentages import as_shares

    remedy = f"Score {table.source} with --percent for the first or --no-percent for the second."
    heading = table.require(column)
    values = as_shares(table.numbers(column), table.texts(column), heading, percent, remedy)
    hint = " (for percentages, add --percent)" if not percent and (values > 1).any() else ""
    table.refuse(~((values >= 0) & (values <= 1)), column, f"a probability from 0 to 1{hint}")
    return values


def _labels(table: Table, column: str) -> tuple[Ints, list[str]]:
    import pandas as pd

    codes, names = pd.factorize(table.texts(column))
    table.refuse((names == "")[codes], column, "a label")
    return codes, names.tolist()


def _record(result: Score) -> dict[str, Any]:
    names = ("n", "events", *FIGURES, "skill_interval", "qps_interval", "effective_n")
    corrected = (f"corrected_{name}" for name in ("uncertainty", "reliability", "resolution"))
    tests = ("conditional_on", "calibration_p_value", "count_p_value")
    return {name: getattr(result, name) for name in (*names, *corrected, *tests)} | {
        "event_rate_p_value": result.event_rate.p_value,
        "chi_squared": vars(result.chi_squared),
        "bins": result.bins,
    }


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _show(result: Score, clustered: bool) -> None:
    import pandas as pd

    intervals = {"qps": result.qps_interval, "skill": result.skill_interval}
    figures = {
        "": FIGURES.values(),
        "value": [getattr(result, name) for name in FIGURES],
        "95% interval": [interval(*intervals[k], ".4f") if k in intervals else "" for k in FIGURES],
    }
    title = f"{result.n:,} forecasts, {result.events:,} events"
    if round(result.effective_n) < result.n:
        title += f"; as precise as {result.effective_n:,.0f} independent ones"
    show(pd.DataFrame(figures), title, {"value": "z.4f"})
    formats = {"lower": ".1%", "upper": ".1%", "cases": ",", "events": ",", "expected": ",.1f"}
    formats |= {"forecast": ".1%", "observed": ".1%", "chi_squared": ".2f"}
    show(result.bins[list(formats)], formats=formats)
    test = result.chi_squared
    say(
        f"If the cases are independent: chi-squared {test.statistic:.2f} on {test.df} bins, "
        f"{_p(test.p_value)}{' (simulated)' * test.simulated}; "
        f"number of events, exact {_p(result.count_p_value)}."
    )
    if clustered:
        say(
            f"Allowing for the clusters: calibration by bin {_p(result.calibration_p_value)}; "
            f"number of events {_p(result.event_rate.p_value)}."
        )
    if not result.uncertainty:
        say("All outcomes are alike, so skill is undefined.")


def _show_groups(by: str, groups: dict[str, Score]) -> None:
    import pandas as pd

    formats = {"n": ",", "events": ","}
    formats |= dict.fromkeys(("qps", "uncertainty", "reliability", "resolution", "skill"), ".4f")
    rows = [
        {"group": name}
        | {figure: getattr(result, figure) for figure in formats}
        | {"95% interval": interval(*result.skill_interval, ".4f")}
        for name, result in groups.items()
    ]
    show(pd.DataFrame(rows), f"\nBy {by}", formats)
