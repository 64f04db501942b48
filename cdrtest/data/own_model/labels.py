"""Which line, valuation and basis each row of a table belongs to."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.arrays import Ints
from cdrtest.data.own_model.headings import words
from cdrtest.data.own_model.model import ANY_BASIS
from cdrtest.data.own_model.sheets import YEAR_ROLES, Sheet
from cdrtest.data.parse.codes import combine, distinct, examples
from cdrtest.data.parse.labels import label
from cdrtest.data.parse.numbers import text_of
from cdrtest.data.parse.vocabulary import fold, is_total
from cdrtest.errors import InputError

_DATE = re.compile(
    r"\d{1,2}[./-]\d{1,2}[./-]\d{4}|\d{4}-\d\d-\d\d|\b\d{1,2} [^\W\d]{3,9} \d{4}"
    r"|(?<![\d,.])(?:19|20)\d\d(?![\d,]| (?:sim|scen|trial|iter|draw))"
)


@dataclass(frozen=True, eq=False)
class Labelled:
    case: Ints
    """Each row's case."""
    cases: pd.DataFrame
    """`line`, a tuple of labels; `valuation`, as written; `basis`; and a `row` of the table."""
    keys: list[str]
    """The headings of the labels in `line`."""


def is_sum(label: str) -> bool:
    """Whether this names a total or a subtotal, which is never a line."""
    named = re.search(r"^(sub ?)?total\b(?! loss)|total$|^aggregate$|diversifi", words(label))
    return bool(named) or (is_total(label) and fold(label) != "all")


def plain(label: str) -> str:
    """The same for labels that differ only in how they were typed."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def year_of(cell: object) -> int | None:
    """A valuation's year. The first of January is the year-end before."""
    found = label(cell)
    if found is None or found.kind == "relative":
        return None
    return (found.date() - timedelta(1)).year if found.kind == "dated" else found.value


def year_heading(sheet: Sheet) -> str | None:
    return next(iter(sheet.header.all(*YEAR_ROLES)), None)


def label_rows(sheet: Sheet, several_sheets: bool, years_across: bool = False) -> Labelled:
    keys, year, basis = _keys(sheet), year_heading(sheet), sheet.header.one("basis")
    columns = {heading: _labels(sheet, heading) for heading in [*keys, year, basis] if heading}
    case, count = combine([codes for codes, _ in columns.values()], len(sheet.table))
    rows = examples(case, count)

    def each(heading: str, values: Sequence[Any] = ()) -> list[Any]:
        codes, cells = columns[heading]
        known = values or [" ".join(text_of(cell).split()) for cell in cells]
        return [known[code] for code in codes[rows]]

    cases = pd.DataFrame({"row": rows, "basis": ANY_BASIS})
    cases["line"] = list(zip(*map(each, keys), strict=True)) or [()] * count
    if several_sheets and not keys:
        cases["line"] = [(_DATE.sub("", sheet.header.grid.sheet).strip(" _-"),)] * count
    if basis:
        cases["basis"] = [text.casefold() for text in each(basis)]
    if year:
        cases["valuation"] = each(year, _years(sheet, year, *columns[year]))
    elif not years_across:
        cases["valuation"] = _year_in_title(sheet)
    return Labelled(case, cases, keys)


def _keys(sheet: Sheet) -> list[str]:
    """The columns that name a line, less any that add nothing, as a code beside a name."""
    header = sheet.header
    found = header.all("line")
    if not header.chosen.intersection(found):
        found = [heading for heading in found if heading.casefold() == "triangle"] or found
    if not found:
        texts = [h for h in header.all(None) if h not in sheet.numeric([h])]
        found = [h for h in texts if len(distinct(sheet.table.column(h))[1]) > 1][:1]
    if len(found) < 2 or header.chosen.intersection(found):
        return found
    codes = {heading: distinct(sheet.table.column(heading))[0] for heading in found}

    def lines(headings: list[str]) -> int:
        return combine([codes[heading] for heading in headings], len(sheet.table))[1]

    for heading in sorted(found, key=lambda h: not sheet.numeric([h])):
        others = [other for other in found if other != heading]
        spare = sheet.numeric([heading]) or lines([heading]) in (1, lines(others))
        if others and spare and lines(others) == lines(found):
            found = others
    return found


def _labels(sheet: Sheet, heading: str) -> tuple[Ints, list[Any]]:
    """A column of labels as codes. A blank repeats the label above, as a merged cell does."""
    sheet.used.add(heading)
    codes, cells = distinct(sheet.table.column(heading))
    typed = np.array([plain(text_of(cell)) for cell in cells])
    _, first, alike = np.unique(typed, return_index=True, return_inverse=True)
    if len(first) < len(cells):
        codes = first[alike][codes]
    if "" in cells:
        filled = codes != cells.index("")
        if not filled[0]:
            raise sheet.fault(0, f"'{heading}' is blank. Fill it in or remove the row.")
        codes = codes[np.maximum.accumulate(np.where(filled, np.arange(len(codes)), 0))]
        sheet.notes.append(f"a blank under '{heading}' repeats the label above")
    return codes, cells


def _years(sheet: Sheet, heading: str, codes: Ints, cells: list[Any]) -> list[int | None]:
    years = [year_of(cell) for cell in cells]
    seen: dict[int | None, object] = {}
    for code, (cell, year) in enumerate(zip(cells, years, strict=True)):
        if cell == "":
            continue
        if year is None:
            sheet.table.refuse(codes == code, heading, "a year or a date")
        first = seen.setdefault(year, cell)
        if label(first) != label(cell):
            raise sheet.fault(
                int((codes == code).argmax()),
                f"'{text_of(first)}' and '{text_of(cell)}' are valuations in the same year. "
                "Keep one valuation a year, written in one way.",
            )
    return years


def _year_in_title(sheet: Sheet) -> int:
    for line in sheet.title:
        years = {year_of(date) for date in _DATE.findall(line)}
        if len(years) == 1 and (year := years.pop()):
            sheet.notes.append(f"valuation {year}, from '{line}'")
            return year
    raise InputError(
        f"{sheet.source}: no valuation is given. Add a column of opening years headed valuation, "
        "name that column with --column year=NAME, or put the year in the sheet's name."
    )
