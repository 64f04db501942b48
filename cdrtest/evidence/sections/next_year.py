"""Next year: the total, the challengers, the reverse stress test and the standard formula."""

from collections.abc import Iterator

from cdrtest.evidence import words as w
from cdrtest.evidence.document import Block, Columns, Paragraph, Table, status, table
from cdrtest.evidence.sections.context import YEAR, Context
from cdrtest.study.analyses.usp import specific_parameters

LARGEST = 10


def next_year(c: Context) -> Iterator[Block]:
    study, ahead = c.study, c.study.outlook
    if c.market and len(ahead.forecasts):
        yield _largest(c)
    elif not c.market:
        yield from _totals(c)
    left_out = ahead.exclusions[ahead.exclusions["forecaster"] == study.model]
    if len(left_out):
        yield Paragraph(f"Cases that the model cannot forecast: {w.reasons(left_out)}.")
    if further := [text for text in ahead.caveats if text not in study.backtest.caveats]:
        yield Paragraph(w.without_code_names(" ".join(further)), "Caution.")
    if not c.market and (c.lines > 1 or study.config.report.stress_loss):
        yield from _reverse_stress(c)
    yield from _specific_parameters(c)


def _totals(c: Context) -> Iterator[Block]:
    study, totals = c.study, c.study.next_year.totals
    if totals.empty:
        yield Paragraph(
            "No forecast was given for next year, so page one shows the last year tested."
        )
        return
    totals = totals[totals["valuation"] == totals["valuation"].max()]
    totals = totals.sort_values("lines", kind="stable")
    totals = totals.drop_duplicates(["basis", "forecaster"], keep="last").sort_index()
    record = study.ranking[["basis", "forecaster", "verdict"]]
    totals = w.gathered(totals.merge(record, how="left"), "basis")
    totals["q995_after"] = totals["q995_after"].where(totals["loading"] > 0)
    columns: Columns = {"forecaster": ("Model", w.forecaster)} | c.basis_column
    columns |= {"lines": ("Lines", w.count)} if totals["lines"].nunique() > 1 else {}
    columns["opening_reserve"] = "Reserve", c.money
    if c.lines > 1:
        columns["q995_undiversified"] = "Sum of the lines", c.money
        columns["diversification"] = "Less diversification", c.money
    columns |= {"q995": ("One-in-200 loss", c.money), "q995_after": ("After loading", c.money)}
    columns["verdict"] = "Past record", status
    ways = w.joined(totals["dependence"].unique(), "or")
    note = c.unit + (f"Lines are joined by {ways}. " if c.lines > 1 else "")
    if totals["forecaster"].nunique() > 1:
        note += "Other models are challengers, which were put to the same tests."
    title = f"The total’s one-in-200 loss for {w.year(totals['valuation'].iloc[0])}"
    yield table(title, totals, columns, note.strip())


def _largest(c: Context) -> Table:
    study, rows = c.study, c.study.outlook.forecasts
    rows = rows[(rows["threshold"] == study.config.thresholds[0]) & (rows["basis"] == c.basis)]
    rows = rows[rows["forecaster"] == study.model].nlargest(LARGEST, ["valuation", "reserve"])
    columns = c.line_column | YEAR | {"reserve": ("Reserve", c.money), "sd": ("sd", c.money)}
    columns |= {"q995": ("One-in-200 loss", c.money), "probability": ("Chance", w.chance)}
    note = (
        f"{c.unit}The chance is that of {c.event}. Read these with the verdict in mind. "
        "tables/next_year.csv has every triangle."
    )
    return table(
        f"The model’s forecasts for the largest reserves{c.on(c.basis)}", rows, columns, note
    )


def _reverse_stress(c: Context) -> Iterator[Block]:
    stress = c.study.reverse_stress(c.study.config.report.stress_loss, c.basis)
    assert stress
    first = stress.lines.iloc[0]
    odds = f"a chance of {w.one_in(stress.chance)}" if stress.chance else "next to no chance"
    yield Paragraph(
        f"How would the book come to lose {c.in_currency(stress.loss)} in "
        f"{w.year(stress.valuation)}? The model{c.on(c.basis)}, before any loading, gives that "
        f"{odds}. In such a year {w.line(first['triangle'])} would bear the most, at about "
        f"{first['share']:.0%} of the loss.",
        "Reverse stress test.",
    )
    lines = stress.lines
    yield table(
        "The likeliest split of that loss",
        lines.assign(
            range=[f"{c.money(x.loss_low)} to {c.money(x.loss_high)}" for x in w.rows(lines)]
        ),
        {"triangle": ("Line", w.line), "reserve": ("Reserve", c.money), "loss": ("Loss", c.money)}
        | {"range": ("In four such years of five", w.right)}
        | {"share": ("Share of the loss", w.percent)}
        | {"share_of_reserve": ("Share of its reserve", w.percent)},
        c.unit.strip(),
    )


def _specific_parameters(c: Context) -> Iterator[Block]:
    found = specific_parameters(c.study.books, c.study.config)
    if found.empty or c.market:
        return
    given = found[found["usp"].notna()]
    note = (
        "The parameter is the line’s own standard deviation, as a share of its reserve, weighted by "
        "the credibility of its years against the standard one. Method 1 of Annex XVII uses booked "
        "results, and method 2 the paid triangle. Where both apply, Article 220(2) takes the more "
        "accurate, or else the higher. The data must be net of reinsurance and include expenses, "
        "which is not checked here."
    )
    if len(given):
        columns: Columns = {"triangle": ("Line", w.line), "segment": ("Segment", str)}
        columns |= {"method": ("Method", w.right), "years": ("Years", w.count)}
        columns |= {"own_sd": ("Own", w.percent), "credibility": ("Credibility", w.level)}
        columns |= {"standard_sd": ("Standard", w.percent), "usp": ("Parameter", w.percent)}
        yield table(
            "Undertaking-specific parameters for the standard formula", given, columns, note
        )
    barred = found[~found["triangle"].isin(given["triangle"])].drop_duplicates(
        "triangle", keep="last"
    )
    for reason, rows in barred.groupby("barred", sort=False):
        names = w.joined(map(w.line, rows["triangle"])) if len(rows) <= 3 else f"{len(rows)} lines"
        yield Paragraph(
            f"Annex XVII allows no undertaking-specific parameter for {names}: {reason}.",
            look="small",
        )
