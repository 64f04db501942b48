"""A table of forecasts, in any of its layouts, as one array of figures for each case."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats, Ints
from cdrtest.data.own_model.headings import levels_of, role_of
from cdrtest.data.own_model.labels import Labelled, is_sum, label_rows, year_heading, year_of
from cdrtest.data.own_model.sheets import Sheet
from cdrtest.data.parse.codes import distinct
from cdrtest.data.parse.numbers import text_of
from cdrtest.data.questions import AmbiguousInput, Choice
from cdrtest.errors import InputError
from cdrtest.options.own_model import Form

MIN_DRAWS = 100
_STATISTICS = {"normal": "mean and sd", "quantiles": "percentiles", "draws": "draws"}
NO_FORECASTS = (
    "no forecasts found. Give columns mean and sd; or percentiles, such as 50% and 99.5%; or a "
    "row for each simulation. Name columns with --column ROLE=NAME."
)
_COUNTS = [[str(k) for k in range(first, first + 20)] for first in (0, 1)]
TWICE = (
    "this forecast is given twice. Remove one, or name all the columns that tell lines apart "
    "with --column line=NAME."
)


@dataclass(eq=False)
class Found:
    """The forecasts of one sheet, still in the file's own sign and unit."""

    sheet: Sheet
    layout: str
    form: Form
    cases: pd.DataFrame
    """`Labelled.cases`, with `opening_reserve` and `run`."""
    keys: list[str]
    values: list[Floats]
    levels: Floats
    movement: bool = False
    """Whether the CDR was worked out from payments and reserves, so that its sign is known."""


def read_forecasts(sheet: Sheet, form: Form | None, several_sheets: bool) -> Found:
    header = sheet.header
    for weights in sheet.numbers(header.all("weight")):
        if np.ptp(weights):
            raise InputError(f"{sheet.source}: export simulations of equal weight, not weighted.")
    summarised = bool(header.all("sd") or len(header.levels) > 1)
    if summarised and header.all("cdr") and not (form or header.has_outcomes):
        doubt = _which_form(sheet, "normal" if header.all("sd") else "quantiles", "draws")
        cdr = header.all("cdr")[0]
        outcome = Choice(f"if '{cdr}' is what happened", {"column": {"actual": cdr}})
        raise AmbiguousInput(doubt.question, *doubt.choices, outcome)
    if form == "draws" or (header.all("simulation") and not summarised):
        return _draws(sheet, several_sheets)
    if not summarised and (level := header.one("level")):
        return _statistics_down(sheet, level, form, several_sheets)
    if summarised or header.levels or form:
        return _statistics_across(sheet, form, several_sheets)
    return _draws(sheet, several_sheets)


def _which_form(sheet: Sheet, *forms: Form) -> AmbiguousInput:
    return AmbiguousInput(
        f"{sheet.source}: the forecasts are given in two forms.",
        *(Choice(f"to test the {_STATISTICS[form]}", {"external_form": form}) for form in forms),
    )


# A row for each case, or for each of its statistics


def _statistics_across(sheet: Sheet, form: Form | None, several_sheets: bool) -> Found:
    header = sheet.header
    rows = label_rows(sheet, several_sheets)
    _refuse_repeats(sheet, rows.case)
    form, headings, levels = _choose(
        sheet, form, header.levels, header.one("mean"), header.one("sd")
    )
    values = np.column_stack(list(sheet.numbers(headings)))
    for row, column in np.argwhere(np.isnan(values))[:1]:
        raise sheet.fault(row, f"'{headings[column]}' is blank. Fill it in or remove the row.")
    cases = rows.cases.assign(opening_reserve=_opening_reserve(sheet, rows), run=-1)
    layout = "a row for each line and valuation"
    return Found(sheet, layout, form, cases, rows.keys, _with_mean(values), levels)


def _statistics_down(sheet: Sheet, heading: str, form: Form | None, several_sheets: bool) -> Found:
    sheet.used.add(heading)
    codes, cells = distinct(sheet.table.column(heading))
    names = [text_of(cell) for cell in cells]
    if "return" in heading.casefold():
        names = [f"1 in {name}" if name.isdigit() else name for name in names]
    role = {role_of(name): name for name in names}
    form, wanted, levels = _choose(sheet, form, levels_of(names), role.get("mean"), role.get("sd"))
    read = {*wanted, *sheet.used, role.get("opening_reserve")}
    if spare := [name for name in names if name not in read]:
        sheet.notes.append(f"rows not used: {', '.join(spare)}")
    rows, columns = _value_columns(sheet, several_sheets)
    _refuse_repeats(sheet, rows.case * len(names) + codes)
    cases, values = [], []
    for labels, column in columns:
        table = np.full((len(labels), len(names)), np.nan)
        table[rows.case, codes] = column
        reserve = _opening_reserve(sheet, rows)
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


def _choose(
    sheet: Sheet, form: Form | None, levels: dict[str, float], mean: str | None, sd: str | None
) -> tuple[Form, list[str], Floats]:
    """The form, the statistics that it takes, and their levels."""
    by_level = dict(sorted((level, name) for name, level in levels.items()))
    if form is None and sd and by_level:
        # Percentiles on both sides say more than a mean and sd. The upper tail alone may not.
        if len(by_level) < 2 or min(by_level) >= 0.5:
            raise _which_form(sheet, "normal", "quantiles")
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


def _opening_reserve(sheet: Sheet, rows: Labelled) -> Floats:
    heading = sheet.header.one("opening_reserve")
    if heading is None:
        return np.full(len(rows.cases), np.nan)
    return next(sheet.numbers([heading]))[rows.cases["row"].to_numpy()]


def _value_columns(
    sheet: Sheet, several_sheets: bool
) -> tuple[Labelled, Iterator[tuple[pd.DataFrame, Floats]]]:
    """Each column of amounts, with the cases that it holds. Lines or years may run across."""
    header = sheet.header
    across = sheet.numeric(header.all(None)) + header.all("total")
    across = [heading for heading in across if heading not in sheet.used]
    if single := header.one("cdr"):
        across = [single]
    elif _is_movement(sheet):
        rows = label_rows(sheet, several_sheets)
        roles = ("opening_reserve", "paid_in_year", "closing_reserve")
        opening, paid, closing = sheet.numbers([str(header.one(role)) for role in roles])
        return rows, iter([(rows.cases, closing + paid - opening)])
    if not across:
        raise InputError(f"{sheet.source}: {NO_FORECASTS}")
    years = not year_heading(sheet) and all((year_of(h) or 0) > 1900 for h in across)
    rows = label_rows(sheet, several_sheets and (years or bool(single)), years)
    if years:
        labels = [rows.cases.assign(valuation=year_of(heading)) for heading in across]
    elif single or (rows.keys and len(across) == 1):
        labels = [rows.cases]
    else:
        if header.all("opening_reserve"):
            raise InputError(
                f"{sheet.source}: one column of opening reserves cannot serve several lines. "
                "Name the column of forecasts with --column cdr=NAME."
            )
        names = ["Total" if h in header.all("total") else n for h, n in _line_names(across).items()]
        lines = rows.cases["line"]
        labels = [rows.cases.assign(line=pd.Series([(*x, name) for x in lines])) for name in names]
        rows.keys.append("line")
    return rows, zip(labels, sheet.numbers(across), strict=True)


def _is_movement(sheet: Sheet) -> bool:
    roles = ("opening_reserve", "paid_in_year", "closing_reserve")
    return all(map(sheet.header.all, roles)) and not sheet.header.all("cdr")


def _line_names(headings: list[str]) -> dict[str, str]:
    """Without a word such as CDR that they all have: Motor from `CDR_Motor` or `Motor CDR`."""
    parts = [re.split(r"[\s_:-]+", heading) for heading in headings]
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        shared = len({each[end] for each in parts}) == 1 and min(map(len, parts)) > 1
        if shared and role_of(parts[0][end]) == "cdr" and len(parts) > 1:
            return {h: " ".join(each[rest]) for h, each in zip(headings, parts, strict=True)}
    return {heading: heading for heading in headings}


# A row for each simulation


def _draws(sheet: Sheet, several_sheets: bool) -> Found:
    simulation = _simulations(sheet)
    rows, columns = _value_columns(sheet, several_sheets)
    order, ends, runs = _in_order(sheet, rows, simulation)
    reserve = _opening_reserve(sheet, rows)
    cases, values = [], []
    for labels, column in columns:
        held = []
        for case, draws in enumerate(np.split(column[order], ends[:-1])):
            blank = np.isnan(draws)
            if blank.any() and not blank.all():
                row = np.arange(len(column))[order][ends[case] - len(draws) + blank.argmax()]
                raise sheet.fault(row, "a draw is blank. Fill it in or remove the row.")
            if not blank.any():
                held.append(case)
                values.append(draws)
        cases.append(labels.assign(opening_reserve=reserve, run=runs).iloc[held])
    frame = pd.concat(cases, ignore_index=True)
    layout = "a row for each simulation"
    if len(cases) > 1 and rows.keys[-1:] == ["line"]:
        layout += " and a column for each line"
        frame["run"] = frame["run"].mask(frame["run"] < 0, frame["row"])
    found = Found(sheet, layout, "draws", frame, rows.keys, values, np.empty(0))
    found.movement = _is_movement(sheet)
    _name_total(found)
    return found


def _simulations(sheet: Sheet) -> Ints | None:
    """Each row's simulation. Rows of statistics among them, such as the mean, are left out."""
    header = sheet.header
    counters = (
        heading
        for heading in sheet.numeric(header.all(None))
        if list(map(text_of, sheet.table.column(heading)[:20].tolist())) in _COUNTS
    )
    heading = header.one("simulation") or next(counters, None)
    if heading is None:
        return None
    sheet.used.add(heading)
    cells = sheet.table.column(heading)
    if cells.dtype.kind in "iu":
        return cells
    codes, values = distinct(cells)
    names = [text_of(value) for value in values]
    numbers = (re.fullmatch(r"[^\d.]*(\d{1,15})", name) for name in names)  # as 17 or Sim 17
    ids = np.array([int(found[1]) if found else -1 for found in numbers])
    if (ids < 0).mean() > 0.5:
        ids = np.unique(names, return_inverse=True)[1]
    spare = ", ".join(name or "a blank" for name in np.array(names)[ids < 0][:10].tolist())
    simulation: Ints = ids[codes]
    sheet.leave_out(simulation < 0, f"{spare} under '{heading}'")
    return simulation[simulation >= 0]


def _in_order(
    sheet: Sheet, rows: Labelled, simulation: Ints | None
) -> tuple[Ints | slice, Ints, list[int]]:
    """The rows by case and simulation; where each case ends; and a code for its simulations."""
    counts = np.bincount(rows.case)
    if counts.min() < MIN_DRAWS:
        if counts.max() == 1 and not sheet.header.all("cdr"):
            raise InputError(f"{sheet.source}: {NO_FORECASTS}")
        raise sheet.fault(
            int((rows.case == counts.argmin()).argmax()),
            f"this case has fewer than {MIN_DRAWS} draws. Give one row a draw.",
        )
    ends = np.cumsum(counts)
    order: Ints | slice = slice(None)
    if (rows.case[1:] < rows.case[:-1]).any():
        order = np.argsort(rows.case, kind="stable")
    if simulation is None:
        _refuse_pooling(sheet, rows)
        return order, ends, [-1] * len(counts)
    runs, numbers = [], simulation[order]
    for start, end in zip(ends - counts, ends, strict=True):
        ids = numbers[start:end]
        if (ids[1:] <= ids[:-1]).any():
            order = np.arange(len(numbers)) if isinstance(order, slice) else order
            order[start:end] = order[start:end][np.argsort(ids, kind="stable")]
            ids = np.sort(ids)
            for repeat in np.flatnonzero(ids[1:] == ids[:-1])[:1]:
                raise sheet.fault(order[start + repeat + 1], TWICE)
        runs.append(int.from_bytes(sha256(ids.astype(np.int64).tobytes()).digest()[:6]))
    return order, ends, runs


def _refuse_pooling(sheet: Sheet, rows: Labelled) -> None:
    """With no simulation numbers, nothing else would show that gross and net are being mixed."""
    texts = [h for h in sheet.header.all(None) if not sheet.numeric([h])]
    for heading in [*texts, *sheet.header.all("origin", "line")]:
        codes, cells = distinct(sheet.table.column(heading))
        varies = (codes != codes[rows.cases["row"].to_numpy()][rows.case]).any()
        if varies and heading not in sheet.used and len(cells) < MIN_DRAWS:
            raise AmbiguousInput(
                f"{sheet.source}: '{heading}' differs among the draws of one forecast.",
                Choice(
                    "if it tells lines apart", {"column": {"line": "|".join([*rows.keys, heading])}}
                ),
                Choice("if the draws belong together", {"column": {"ignore": heading}}),
            )


def _name_total(found: Found) -> None:
    """A column that is the sum of the others is their total, whatever it is called."""
    cases = found.cases
    if any(is_sum(part) for line in set(cases["line"]) for part in line):
        return
    lines = cases["line"].tolist()
    for rows in cases[cases["run"] >= 0].groupby(["valuation", "basis", "run"]).groups.values():
        draws = np.array([found.values[row][:MIN_DRAWS] for row in rows])
        gap = np.abs(draws.sum(axis=0) - 2 * draws).mean(axis=1)
        for row in rows[(gap < 0.01 * draws.std(axis=1)) & (len(rows) > 2)][:1]:
            *others, name = lines[row]
            lines[row] = (*others, "Total")
            found.sheet.notes.append(f"'{name}' is the sum of the other lines, so it is the total")
    cases["line"] = pd.Series(lines)
