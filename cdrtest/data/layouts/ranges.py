"""A chosen range of cells, and triangles that come without labels."""

import re

import numpy as np

from cdrtest.data.files.grids import HEAD, Grid
from cdrtest.data.files.workbooks import column_number
from cdrtest.data.layouts.blocks import find_blocks, runs
from cdrtest.data.layouts.extracts import FLOWS
from cdrtest.data.parse.numbers import is_number
from cdrtest.data.parse.vocabulary import describe
from cdrtest.errors import InputError
from cdrtest.options.reading import ReadOptions


def cropped(grid: Grid, cells: str) -> tuple[Grid, tuple[str, ...]]:
    """The range, with the labels that touch it, and the title just above."""
    match = re.fullmatch(
        r"([A-Z]{1,3})([1-9]\d{0,6}):([A-Z]{1,3})([1-9]\d{0,6})",
        cells.upper().replace("$", "").strip(),
    )
    if not match:
        raise InputError(f"--range '{cells}' is not a range of cells such as B4:L14.")
    left, right = sorted(column_number(match[i]) for i in (1, 3))
    top, bottom = sorted(int(match[i]) for i in (2, 4))
    widened = [
        grid.within(slice(max(top - 1 - up, 0), bottom), slice(max(left - 1 - out, 0), right))
        for up, out in ((0, 0), (1, 0), (0, 1), (1, 1), (1, 2), (2, 2))
    ]
    part = next((part for part in widened if find_blocks(part.head[:HEAD].copy())[0]), widened[0])
    row, column = part.corner
    above = grid.within(slice(max(row - 2, 0), row), slice(column, right))
    return part, tuple(line for line in above.lines(2) if describe(line).measure in FLOWS)[-1:]


def bare(grid: Grid, options: ReadOptions) -> Grid | None:
    """The grid with labels, if it is a chosen range or a whole file of numbers without them."""
    numeric = all(is_number(x) for x in grid.head[:3].ravel() if x != "") and not grid.sheet
    if (
        (options.range or numeric)
        and grid.head.size
        and not find_blocks(grid.head[:HEAD].copy())[0]
    ):
        widths = (grid.head != "").sum(axis=1)
        stepped = (widths[len(widths) // 2 + 1 :] < widths[0]).any()
        return _with_labels(grid) if options.range or stepped else None
    return None


def _with_labels(grid: Grid) -> Grid | None:
    """A bare triangle of numbers, with its ages and any missing origins counted from 1."""
    cells = grid.cells()
    cells = cells[: np.flatnonzero((cells != "").any(axis=1)).max(initial=-1) + 1]
    top, left = grid.corner
    if cells.size and not any(map(is_number, cells[0, 1:])):
        cells, top = cells[1:], top + 1
    if (
        min(cells.shape) < 3
        or not is_number(cells[0, 1])
        or any(runs(cells[0], list(range(cells.shape[1]))))
    ):
        return None
    side = np.arange(1.0, len(cells) + 1).astype(object)
    if [len(run) for run in runs(cells[:, 0], list(range(len(cells))))] == [len(cells)]:
        side, cells, left = cells[:, 0], cells[:, 1:], left + 1
    elif not any(map(is_number, cells[:, 0])):
        cells, left = cells[:, 1:], left + 1
    header = np.array(["", *np.arange(1.0, cells.shape[1] + 1).tolist()], dtype=object)
    labelled = np.vstack([header, np.column_stack([side, cells])])
    return Grid(grid.file, labelled, grid.sheet, grid.separator, corner=(top - 1, left - 1))
