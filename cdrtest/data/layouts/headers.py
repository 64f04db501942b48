"""The header of a long table, which may take two rows."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from cdrtest.data.files.grids import HEAD, Grid
from cdrtest.data.layouts.blocks import find_blocks, runs
from cdrtest.data.layouts.roles import time_columns
from cdrtest.data.parse.labels import label
from cdrtest.data.parse.numbers import Cells, is_number
from cdrtest.data.parse.vocabulary import describe
from cdrtest.options.reading import ReadOptions


def long_header(grid: Grid, options: ReadOptions) -> tuple[Grid, int | None]:
    """The row that names an origin and an age or valuation, in a grid where it is one row."""
    head = grid.head[:HEAD]
    for row in np.flatnonzero((head != "").sum(axis=1) > 2).tolist():
        # "year" under "Accident" or "£000" under "Paid", then "Paid" over "To date", then one row
        for top, bottom in ((row, row + 1), (row - 1, row), (row, row)):
            if top < 0 or bottom == len(head):
                continue
            names = head[row] if top == bottom else _joined(head[top], head[bottom])
            below = head[bottom + 1 :]
            if names is None or not (at := _clocks(names, below, grid, options)):
                continue
            titled = top < bottom and _like_title(head[top], head[bottom])
            if titled and _clocks(head[bottom], below, grid, options):
                continue
            if triangles := _without_summary(grid, names, top, bottom, at):
                return triangles, None
            cells = grid.head.copy()
            cells[top], cells[bottom] = "", names
            return replace(grid, head=cells), bottom
    return grid, None


def _without_summary(
    grid: Grid, names: Cells, top: int, bottom: int, at: tuple[int, int]
) -> Grid | None:
    """The rest of the sheet, if this table is one diagonal and stands among wide triangles."""
    rows = list(takewhile(lambda pair: label(pair[0]), grid.head[bottom + 1 : HEAD, at].tolist()))
    if not 2 < len({origin for origin, _ in rows}) == len(set(map(tuple, rows))):
        return None
    stretch = np.cumsum(names == "")
    table = np.s_[top : bottom + 1 + len(rows), np.flatnonzero(stretch == stretch[at[0]])]
    rest = grid.head[:HEAD].copy()
    rest[table] = ""
    if not find_blocks(rest)[0]:
        return None
    cells = grid.cells().copy()
    cells[table] = ""
    return Grid(grid.file, cells, grid.sheet, grid.separator, corner=grid.corner)


def _joined(upper: Cells, lower: Cells) -> Cells | None:
    """Two rows of headings as one, or None if either holds data."""
    words = [x for x in (*upper, *lower) if x != ""]
    if not all(isinstance(x, str) and not is_number(x, False) and not label(x) for x in words):
        return None
    if (upper != "").sum() < 2 or not any(lower[1:]):
        return None
    names, group = [], ""
    for above, below in zip(upper, lower, strict=True):
        # A merged heading stands in the first of its columns, over words that come again.
        group = above or (group if below and (lower == below).sum() > 1 else "")
        names.append(below if group == below else f"{group} {below}".strip())
    return np.array(names, dtype=object)


def _like_title(upper: Cells, lower: Cells) -> bool:
    """Whether a row is as "Basis, Incremental", and not the first half of the headings below."""
    headings = [x for x in lower if x]
    known = all(describe(x).plain for x in upper) and any(upper[2:])
    return len(set(headings)) == len(headings) and not known


def _clocks(names: Cells, below: Cells, grid: Grid, options: ReadOptions) -> tuple[int, int] | None:
    """The columns of origin and development, if these names head a long table."""
    headings = [x if isinstance(x, str) and not x[:1].isdigit() else "" for x in names]
    times = time_columns(headings, options, grid.source)
    if not (times.origin and times.development):
        return None
    origin, development = headings.index(times.origin[0]), headings.index(times.development[0])
    for line in (names, *below[:7]):
        if label(line[origin]) and label(line[development]):
            return origin, development
        if any(runs(line, np.flatnonzero(line != "").tolist())):  # the ages of a wide triangle
            break
    return None
