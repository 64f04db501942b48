"""Forecasts given as simulations, kept aligned across lines."""

import re
from hashlib import sha256

import numpy as np
import pandas as pd

from cdrtest.arrays import Ints
from cdrtest.data.own_model.columns import (
    NO_FORECASTS,
    TWICE,
    Found,
    is_movement,
    opening_reserve,
    value_columns,
)
from cdrtest.data.own_model.labels import Labelled, is_sum
from cdrtest.data.own_model.sheets import Sheet
from cdrtest.data.parse.codes import distinct
from cdrtest.data.parse.numbers import text_of
from cdrtest.data.questions import AmbiguousInput, Choice
from cdrtest.errors import InputError

MIN_DRAWS = 100
_COUNTS = [[str(k) for k in range(first, first + 20)] for first in (0, 1)]


def read_draws(sheet: Sheet, several_sheets: bool) -> Found:
    simulation = _simulations(sheet)
    rows, columns = value_columns(sheet, several_sheets)
    order, ends, runs = _in_order(sheet, rows, simulation)
    reserve = opening_reserve(sheet, rows)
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
    found.movement = is_movement(sheet)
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
                Choice("if the draws belong together", {"column": {"omit": heading}}),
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
