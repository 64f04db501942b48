"""Every line of a long book. On screen, also each line's cases and triangles."""

from collections.abc import Iterator

import pandas as pd

from cdrtest.evidence import words as w
from cdrtest.evidence.document import Block, Columns, Explorer, Folded, Paragraph, Table, table
from cdrtest.evidence.sections import misses
from cdrtest.evidence.sections.context import MOST_LISTED, ONE_IN_200, YEAR, Context
from cdrtest.evidence.sections.page_one.tables import insurer_table, lines_shown
from cdrtest.output import plain

SMALL_BOOK = 30
MOST_EXPLORED = 50_000
WIDTH = 100
"""Of a triangle, in characters."""


def lines(c: Context) -> Iterator[Block]:
    for name in () if c.market else c.bases:
        if name != c.basis or c.lines > lines_shown(c):
            yield insurer_table(c, name)
        if name != c.basis and c.lines > MOST_LISTED:
            yield from misses.heat_map(c, name)
        if c.lines <= MOST_LISTED:
            yield from misses.side_by_side(
                [*misses.heat_map(c, name, "cdr"), *misses.heat_map(c, name, "q995")]
            )
            yield Paragraph(f"{c.unit}The colours are those of {c.place('misses')}.", look="note")
    if c.lines > SMALL_BOOK:
        yield Paragraph("cases.csv has every case, and report.html sorts and filters them.")
        yield _explorer(c)
        return
    shown = "" if c.study.config.report.withhold_inputs or not c.study.books else " and triangles"
    yield Paragraph(f"report.html shows each line’s cases{shown}, and cases.csv has every figure.")
    for line, cases in c.study.cases.groupby("triangle", sort=False):
        yield Folded(c.line(line), list(_line(c, str(line), cases)))


def _line(c: Context, name: str, cases: pd.DataFrame) -> Iterator[Block]:
    money = w.money(cases["opening_reserve"])
    columns: Columns = YEAR | c.basis_column | {"opening_reserve": ("Reserve", money)}
    columns |= {"mean": ("Mean", money), "sd": ("sd", money), "q995": (ONE_IN_200, money)}
    columns |= {"cdr": ("Outcome", money), "percentile": ("Percentile", w.percentile)}
    yield table("", c.by_basis(cases), columns)
    if c.study.config.report.withhold_inputs:
        return
    for book in c.study.books:
        if name not in book.names:
            continue
        triangles = book.triangles.select(book.names == name)
        for measure in ("paid", "incurred", "booked"):
            used = measure == "paid" or any(basis.startswith(measure) for basis in c.bases)
            if used and measure in triangles.amounts:
                grid = pd.DataFrame(triangles.amounts[measure][..., 0])
                grid = grid.set_axis(grid.index + triangles.first_origin)
                yield from _triangle(measure, grid.dropna(how="all").dropna(how="all", axis=1))


def _triangle(measure: str, grid: pd.DataFrame) -> Iterator[Table]:
    if grid.empty:
        return
    money = w.amount(grid)
    what = "Booked ultimates" if measure == "booked" else f"Cumulative {measure} claims"
    for part in misses.by_columns(grid, WIDTH // (len(money(grid.abs().max(axis=None))) + 3)):
        rows = [
            [str(origin), *("" if pd.isna(x) else money(x) for x in amounts)]
            for origin, *amounts in part.itertuples()
        ]
        header = ["Origin", *(f"Age {int(age) + 1}" for age in part.columns)]
        yield Table(what, header, rows, [False, *[True] * part.shape[1]])


def _explorer(c: Context) -> Explorer:
    cases = c.study.cases
    worst = (cases["cdr"] - cases["q995"]).nlargest(MOST_EXPLORED).index
    shown = cases.loc[worst].assign(valuation=lambda t: t["valuation"] + 1)
    places = len(w.amount(cases["opening_reserve"])(0).partition(".")[2])
    columns: dict[str, tuple[str, int | None]] = {
        "triangle": ("Triangle", None),
        "valuation": ("Year", None),
        "basis": ("Basis", None),
        "opening_reserve": ("Reserve", places),
        "q995": (ONE_IN_200, places),
        "cdr": ("Outcome", places),
        "probability": ("Event chance", 3),
        "percentile": ("Percentile", 3),
    }
    header, decimals = zip(*columns.values(), strict=True)
    shown = shown[list(columns)].round({k: n for k, (_, n) in columns.items() if n is not None})
    title = "Every case" if len(shown) == len(cases) else f"The {len(shown):,} worst cases"
    rows = plain(shown.to_numpy(object))
    return Explorer(f"{title}. Click a heading to sort.", header, decimals, rows)
