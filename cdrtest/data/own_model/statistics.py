"""Forecasts given as percentiles, or as a mean and sd."""

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats, Ints
from cdrtest.data.own_model.columns import (
    TWICE,
    Found,
    opening_reserve,
    value_columns,
)
from cdrtest.data.own_model.headings import levels_of, role_of
from cdrtest.data.own_model.labels import label_rows
from cdrtest.data.own_model.sheets import Sheet
from cdrtest.data.parse.codes import distinct
from cdrtest.data.parse.numbers import text_of
from cdrtest.data.questions import AmbiguousInput, Choice
from cdrtest.errors import InputError
from cdrtest.options.own_model import Form

_STATISTICS = {"normal": "mean and sd", "quantiles": "percentiles", "draws": "draws"}


def read_statistics_across(sheet: Sheet, form: Form | None, several_sheets: bool) -> Found:
    header = sheet.header
    rows = label_rows(sheet, several_sheets)
    _refuse_repeats(sheet, rows.case)
    form, headings, levels = _choose(
        sheet, form, header.levels, header.one("mean"), header.one("sd")
    )
    values = np.column_stack(list(sheet.numbers(headings)))
    for row, column in np.argwhere(np.isnan(values))[:1]:
        raise sheet.fault(row, f"'{headings[column]}' is blank. Fill it in or remove the row.")
    cases = rows.cases.assign(opening_reserve=opening_reserve(sheet, rows), run=-1)
    layout = "a row for each line and valuation"
    return Found(sheet, layout, form, cases, rows.keys, _with_mean(values), levels)


def read_statistics_down(
    sheet: Sheet, heading: str, form: Form | None, several_sheets: bool
) -> Found:
    sheet.used.add(heading)
    codes, cells = distinct(sheet.table.column(heading))
    names = [text_of(cell) for cell in cells]
    if "return" in heading.casefold():
        names = [f"1 in {name}" if name.isdigit() else name for name in names]
    role = {role_of(name): name for name in names}
    form, wanted, levels = _choose(sheet, form, levels_of(names), role.get("mean"), role.get("sd"))
    read = {*wanted, *sheet.used, role.get("opening_reserve")}
    if spare := [name for name in names if name not in read]:
        sheet.notices.append(f"rows not used: {', '.join(spare)}")
    rows, columns = value_columns(sheet, several_sheets)
    _refuse_repeats(sheet, rows.case * len(names) + codes)
    cases, values = [], []
    for labels, column in columns:
        table = np.full((len(labels), len(names)), np.nan)
        table[rows.case, codes] = column
        reserve = opening_reserve(sheet, rows)
        if "opening_reserve" in role:
            reserve = table[:, names.index(role["opening_reserve"])]
        table = table[:, [names.index(name) for name in wanted]]
        held = ~np.isnan(table).all(axis=1)
        for case, at in np.argwhere(np.isnan(table) & held[:, None])[:1]:
            raise sheet.fault(labels["row"][case], f"this forecast lacks '{wanted[at]}'. Add it.")
        cases.append(labels.assign(opening_reserve=reserve, run=-1)[held])
        values += _with_mean(table[held])
    frame = pd.concat(cases, ignore_index=True)
    return Found(sheet, "a row for each statistic", form, frame, rows.keys, values, levels)


def which_form(sheet: Sheet, *forms: Form) -> AmbiguousInput:
    return AmbiguousInput(
        f"{sheet.source}: the forecasts are given in two forms.",
        *(Choice(f"to test the {_STATISTICS[form]}", {"external_form": form}) for form in forms),
    )


def _choose(
    sheet: Sheet, form: Form | None, levels: dict[str, float], mean: str | None, sd: str | None
) -> tuple[Form, list[str], Floats]:
    """The form, the statistics that it takes, and their levels."""
    by_level = dict(sorted((level, name) for name, level in levels.items()))
    if form is None and sd and by_level:
        # Percentiles on both sides say more than a mean and sd. The upper tail alone may not.
        if len(by_level) < 2 or min(by_level) >= 0.5:
            raise which_form(sheet, "normal", "quantiles")
        form = "quantiles"
    if form == "normal" or (form is None and sd):
        if not sd:
            raise InputError(f"{sheet.source}: there is no sd. Name it with --column sd=NAME.")
        if not mean:
            sheet.notes.append("no mean is given, so it is 0")
        return "normal", [mean, sd] if mean else [sd], np.empty(0)
    if len(by_level) < 2:
        raise InputError(
            f"{sheet.source}: give two or more quantiles. Write a level as 0.995 or as 99.5%."
        )
    sheet.notes.append("percentiles " + ", ".join(f"{100 * level:g}%" for level in by_level))
    if moments := [name for name in (mean, sd) if name]:
        sheet.notes.append(f"the percentiles are tested, in place of {' and '.join(moments)}")
        sheet.used.update(moments)
    return "quantiles", list(by_level.values()), np.array(list(by_level))


def _with_mean(values: Floats) -> list[Floats]:
    """An sd alone gets its mean of 0."""
    return list(np.insert(values, 0, 0, axis=1) if values.shape[1] == 1 else values)


def _refuse_repeats(sheet: Sheet, ids: Ints) -> None:
    for row in np.flatnonzero(pd.Index(ids).duplicated())[:1]:
        raise sheet.fault(row, TWICE)
