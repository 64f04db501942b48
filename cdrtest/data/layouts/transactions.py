"""Claim-level rows, summed to the movement in each year."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats, Ints
from cdrtest.data import limits
from cdrtest.data.assemble.timeline import as_at
from cdrtest.data.layouts.extracts import FLOWS, Content, Extract
from cdrtest.data.layouts.table import Table, blank
from cdrtest.data.parse.codes import distinct
from cdrtest.data.parse.labels import Axis
from cdrtest.data.parse.numbers import UNKNOWN
from cdrtest.data.questions import AmbiguousInput
from cdrtest.errors import InputError

Amounts = list[tuple[Content, Floats]]


def claim_movements(
    table: Table,
    amounts: Amounts,
    claim: str | None,
    clock: str,
    step: Ints,
    triangle: Ints,
    notes: list[str],
) -> Amounts:
    """The amounts as movements. A balance or a total to date is differenced claim by claim."""
    movements: dict[str | None, tuple[Content, Floats]] = {}
    for content, values in amounts:
        if content.measure == "premium":
            notes.append(f"passed over: '{content.heading}', which is no claims movement")
            continue
        if (values == UNKNOWN).any():
            place = table.place(int((values == UNKNOWN).argmax()))
            raise InputError(f"{place}: '{content.heading}' is not known. Give it, or blank it.")
        flow = content.measure in (None, *FLOWS)
        moves = not table.options.cumulative and (flow or (values < 0).mean() > 0.05)
        if content.form == "cumulative" or not (content.form or moves):
            if claim is None:
                raise AmbiguousInput(
                    f"{table.source}: '{content.heading}' is a balance, which cannot be summed "
                    "without the claim's number. Give --column claim=NAME, or "
                    f"--column ignore='{content.heading}'.",
                    "column",
                )
            table.refuse(blank(table.column(claim)), claim, "a claim's number")
            values = _differences(table, values, claim, clock, step, triangle)
            notes.append(f"'{content.heading}' is each claim's standing amount")
        if content.measure in movements:  # such as indemnity and expense payments
            values = np.nansum([values, movements[content.measure][1]], axis=0)
        movements[content.measure] = (replace(content, form="incremental"), values)
    return list(movements.values())


def _days(table: Table, clock: str, step: Ints) -> Ints:
    """Each row's date as a number that sorts, down to the day where the file gives one."""
    try:
        return table.dates(clock).astype(np.intp)
    except InputError:
        return step


def _differences(
    table: Table, values: Floats, claim: str, clock: str, step: Ints, triangle: Ints
) -> Floats:
    rows = np.flatnonzero(~np.isnan(values))
    owner = distinct(table.column(claim))[0] * (np.int64(triangle.max()) + 1) + triangle
    rows = rows[np.lexsort((_days(table, clock, step)[rows], step[rows], owner[rows]))]
    change = np.diff(values[rows], prepend=0.0)
    opens = np.diff(owner[rows], prepend=-1) != 0
    movements = np.zeros(len(values))
    movements[rows] = np.where(opens, values[rows], change)
    return movements


def by_year(
    extract: Extract,
    table: Table,
    amounts: Amounts,
    origin: Ints,
    step: Ints,
    triangle: Ints,
    clock: str,
) -> Extract:
    options, origins, development = table.options, extract.origins, extract.development
    shift = (options.year_end or 12) % 12
    complete = None
    if development.kind == "dated":
        if origins.kind == "split" and not options.year_end:
            raise AmbiguousInput(
                f"{table.source}: origins are fiscal years. Give their last month with --year-end.",
                "year_end",
            )
        months = development.values + development.spans - 1
        if origins.kind == "dated":
            table.refuse(months[step] < origins.values[origin], clock, "on or after the origin")
            origins, origin = _years((origins.values - shift) // 12, origin, table)
        elif shift and (months[step] - shift < 12 * origins.values[origin]).any():
            shift -= 12  # These fiscal years are named by the year in which they end.
        complete = _last_whole_year(table, clock, months[step], shift, extract.notes)
        development, step = _years((months - shift) // 12, step, table, complete)
    elif origins.kind == "dated" and development.kind != "number":
        origins, origin = _years((origins.values - shift) // 12, origin, table)
    shape = (len(origins), len(development), int(triangle.max()) + 1)
    limits.check_cells(table.source, *shape)
    cell = np.ravel_multi_index((origin, step, triangle), shape)
    moved = np.bincount(cell, minlength=np.prod(shape)).reshape(shape) > 0
    if development.kind == "year" and origins.kind != "number":
        # A year without a movement is a nil year, from the first record to the last whole year.
        years = development.values[None, :, None]
        early = moved & (years < origins.values[:, None, None])
        moved = early | (
            moved.any(axis=1, keepdims=True) & (years >= origins.values[:, None, None])
        )
        moved &= years <= (complete or years.max())
    summed = [
        (
            content,
            np.where(
                moved, np.bincount(cell, np.nan_to_num(values), moved.size).reshape(shape), np.nan
            ),
        )
        for content, values in amounts
    ]
    return replace(
        extract, layout="transactions", origins=origins, development=development, amounts=summed
    )


def _years(years: Ints, at: Ints, table: Table, last: int | None = None) -> tuple[Axis, Ints]:
    if np.ptp(years) > limits.YEARS:
        far = int(np.abs(years - np.median(years)).argmax())
        raise InputError(
            f"{table.place(int((at == far).argmax()))}: with the year {years[far]} the dates span "
            f"more than the limit of {limits.YEARS} years. Correct it."
        )
    values = np.arange(years.min(), max(years.max(), last or 0) + 1)
    axis = Axis("year", values, np.ones_like(values), np.zeros_like(values))
    return axis, (years - years.min())[at]


def _last_whole_year(table: Table, clock: str, months: Ints, shift: int, notes: list[str]) -> int:
    """The last year that the records cover to its end."""
    if given := as_at(table.options.as_at):
        if given.kind != "dated":
            return given.value
        return (given.value + given.span - (0 < given.day < 28) - shift) // 12 - 1
    year, month = np.divmod(months - shift, 12)
    last = year == year.max()
    reached = month[last].max()
    # The year is cut short if earlier years were busy after the point at which it stops.
    later = (month[~last] > reached).mean() if not last.all() else 0.0
    cut_short = later > 0 and (reached < 9 or later * last.sum() >= 3)
    if reached == 11 and last.sum() > 200:
        days = pd.DatetimeIndex(table.take(last & (month == 11)).dates(clock)).day
        cut_short = days.nunique() > 3 and days.max() < 20
    if cut_short:
        notes.append(f"{year.max()} is left out as a part year; if it is whole, give --as-at")
    return int(year.max()) - int(cut_short)
