"""Finding wide triangles on a sheet: a run of ages or dates, with a column of labels beside it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np

from cdrtest.arrays import Bools
from cdrtest.data.files.grids import Grid
from cdrtest.data.parse.labels import Label, label, read_labels
from cdrtest.data.parse.numbers import Cells, is_number, text_of
from cdrtest.data.parse.vocabulary import MEASURES, UNITS, describe
from cdrtest.errors import InputError

_REACH = 6
"""The most rows of titles, codes or totals that may part a header from its rows."""


@dataclass
class Block:
    header: int
    columns: list[int]
    side: int
    """The column that labels the rows."""
    rows: list[int]
    margin: list[int] = field(default_factory=list)
    """The other rows that belong to it, such as totals and factors."""
    beside: list[int] = field(default_factory=list)
    """The other columns that belong to it, such as keys and premium."""
    titles: list[str] = field(default_factory=list)
    own_titles: list[str] = field(default_factory=list)
    heading: str = ""
    """What its columns hold, when they alternate with those of another measure."""


def find_blocks(cells: Cells) -> tuple[list[Block], Bools]:
    """The blocks in reading order, and the cells that they account for. `cells` may be edited."""
    filled: Bools = cells != ""
    taken = np.zeros(cells.shape, bool)
    blocks: list[Block] = []
    for row in np.flatnonzero(filled.sum(axis=1) > 2).tolist():
        free = np.flatnonzero(filled[row] & ~taken[row]).tolist()
        if len(free) < 3:
            continue
        found = _alternating(cells, row, taken) or [("", run) for run in runs(cells[row], free)]
        headers = {column for _, run in found for column in run}
        for heading, run in found:
            side = _side(cells, row, run, headers)
            if side is None:
                continue
            for block in _rows(cells, row, run, side):
                block.beside, block.heading = _beside(cells, block, headers), heading
                lines = [row, *block.rows, *block.margin]
                taken[np.ix_(lines, [side, *run, *block.beside])] = True
                blocks.append(block)
    return sorted(blocks, key=lambda block: (block.rows[0], block.columns[0])), taken


def _alternating(cells: Cells, row: int, taken: Bools) -> list[tuple[str, list[int]]]:
    """The runs of measures that take turns under each age, named in this row or the next to it.

    Ages that were merged over their measures are written into each column.
    """
    for other in (row + 1, row - 1, row):
        groups: dict[str, list[int]] = {}
        for column, cell in enumerate(cells[other].tolist() if 0 <= other < len(cells) else ()):
            if isinstance(cell, str) and not taken[other, column] and any(map(str.isalpha, cell)):
                found = label(cell) if other == row else None
                groups.setdefault(found.affix if found else cell, []).append(column)
        groups = {text: at for text, at in groups.items() if len(at) > 2 and at[1] > at[0] + 1}
        if len(groups) < 2 or not any(describe(text).measure in MEASURES for text in groups):
            continue
        ages = cells[row].copy()
        for column in sorted(column for at in groups.values() for column in at):
            ages[column] = ages[column - 1] if ages[column] == "" else ages[column]
        if woven := [(text, run) for text, at in groups.items() for run in runs(ages, at)]:
            cells[row] = ages
            if other != row:
                cells[other, [column for _, run in woven for column in run]] = ""
            return woven
    return []


def _family(found: Label | None) -> object:
    if found is None:
        return None
    return found.kind == "number", describe(found.affix).measure


def _time(found: Label) -> int:
    return found.value + found.span if found.kind == "dated" else found.value * 12 + 12


def _regular(labels: list[Label]) -> bool:
    """Whether these go up or down mostly by one step that periods can have."""
    steps = Counter(abs(_time(b) - _time(a)) for a, b in pairwise(labels))
    scale = 12 if labels[0].kind == "number" else 1
    usual = sum(steps[step * scale] for step in (1, 3, 4, 6, 12))
    repeated = max(steps.values()) > 1 or len(labels) == 2
    return repeated and usual > steps.total() / 2


def runs(row: Cells, columns: list[int]) -> Iterator[list[int]]:
    """Stretches of three or more labels that move steadily through time."""
    labelled = zip(columns, read_labels(row[columns].tolist()), strict=True)
    for family, group in groupby(labelled, lambda pair: _family(pair[1])):
        pairs = [(column, found) for column, found in group if found]
        while family and len(pairs) > 2:
            signs = np.sign(np.diff([_time(found) for _, found in pairs]))
            size = int(np.append(signs != signs[0], True).argmax()) + 1
            if size > 2 and _regular([found for _, found in pairs[:size]]):
                yield [column for column, _ in pairs[:size]]
            pairs = pairs[size if size > 2 else 1 :]


def _side(cells: Cells, row: int, run: list[int], headers: set[int]) -> int | None:
    """The column that labels the rows: the nearest that is named so, or else holds years."""
    width = cells.shape[1]
    best, passed_block = None, False
    for column in [*range(run[0] - 1, -1, -1), *range(run[-1] + 1, min(run[-1] + 4, width))]:
        passed_block = column in headers or column > run[0]
        if best and passed_block:
            break
        corner = describe(text_of(cells[row, column]))
        labels = [] if column in headers else _labels_under(cells, row, column)
        if len(labels) < 3 or not _regular(labels):
            continue
        if (own := label(cells[row, column])) and abs(_time(own) - _time(labels[0])) <= 24:
            return None  # This is a row of amounts that happen to be evenly spaced.
        timed = bool(corner.tags & {"origin", "underwriting"} or corner.tags & UNITS)
        rank = (labels[0].kind != "number", timed, corner.measure != "premium", bool(corner.tags))
        if best is None or rank > best[0]:
            best = (rank, column)
    return best[1] if best else None


def _labels_under(cells: Cells, row: int, column: int) -> list[Label]:
    """The first few distinct labels in a column, if they start soon enough."""
    written: dict[object, None] = {}
    misses = 0
    for cell in cells[row + 1 : row + 2000, column]:
        if label(cell):
            written[cell], misses = None, 0
        elif (misses := misses + 1) > _REACH:
            break
        if len(written) == 5:
            break
    labels = [found for found in read_labels(list(written)) if found]
    labels = [found for found in labels if (found.kind == "number") == (labels[0].kind == "number")]
    return sorted(labels, key=_time) if labels and labels[0].kind != "number" else labels


def _rows(cells: Cells, header: int, run: list[int], side: int) -> Iterator[Block]:
    """The rows under a header. A title and a fresh start of the origins begin another block."""
    block = Block(header, run, side, [])
    numbered = _labels_under(cells, header, side)[0].kind == "number"
    seen: set[object] = set()
    waiting: list[int] = []
    for row in range(header + 1, len(cells)):
        cell = cells[row, side]
        found = label(cell)
        if found and found.day and found.affix and not _count(cells[row, run]):
            found = None  # a note such as "As at 30 June 2023"
        if found and (found.kind == "number") == numbered and not describe(found.affix).measure:
            left = cells[row, : min(side, run[0])].tolist() + cells[row, side + 1 : run[0]].tolist()
            keyed = any(x != "" and not is_number(x) for x in left) if waiting else True
            if cell in seen and not keyed and len(seen) > 2:
                block.margin += [r for r in waiting if _count(cells[r, run])]
                yield block
                block, seen = Block(header, run, side, []), set()
            else:
                block.margin += [r for r in waiting if block.rows or _count(cells[r, run])]
            block.rows.append(row)
            seen.add(cell)
            waiting = []
            continue
        filled = [column for column in run if cells[row, column] != ""]
        words = sum(
            any(map(str.isalpha, text_of(x))) and text_of(x)[0] != "#" and len(text_of(x)) > 3
            for x in cells[row, filled]
        )
        if any(runs(cells[row], filled)) or (
            block.rows and words > 1 and not _count(cells[row, run])
        ):
            break
        if (
            cell == ""
            and block.rows
            and not waiting
            and _names_measure(cells[row, : run[0]])
            and filled
        ):
            block.rows.append(row)  # Incurred under paid, with the origin given once.
        elif len(waiting) > _REACH:
            break
        else:
            waiting.append(row)
    block.margin += [row for row in waiting if _count(cells[row, run])]
    if block.rows:
        yield block


def _names_measure(cells: Cells) -> bool:
    return any(isinstance(cell, str) and describe(cell).measure for cell in cells if cell != "")


def _count(cells: Cells) -> int:
    """How many are numbers other than zero."""
    return sum(is_number(cell, zero=False) for cell in cells.tolist() if cell != "")


def _beside(cells: Cells, block: Block, headers: set[int]) -> list[int]:
    """The columns between the labels and the run, and those that touch either."""
    ends = [block.side, block.columns[0], block.columns[-1]]
    found = [c for c in range(min(ends), max(ends)) if c not in headers and c != block.side]
    for column, step in ((min(ends) - 1, -1), (max(ends) + 1, 1)):
        while 0 <= column < cells.shape[1] and column not in headers:
            if (cells[block.rows, column] == "").all():
                break
            if step > 0 and column + 1 in headers:  # the labels of the next block
                break
            found.append(column)
            column += step
    return sorted(found)


def add_titles(blocks: list[Block], cells: Cells, taken: Bools) -> None:
    """Give each block the titles above it. As in an outline, it keeps those not replaced."""
    above: dict[int, Block] = {}
    previous = None
    for block in blocks:
        level = (
            previous
            if previous and previous.rows[0] <= block.rows[0] <= previous.rows[-1]
            else None
        )
        left = level.columns[-1] + 1 if level else 0
        over = next((above[c] for c in block.columns if c in above), None)
        top = max(over.rows + over.margin) + 1 if over else 0
        lines = {}
        for row in range(top, block.rows[0]):
            span = slice(left, block.columns[-1] + 1)
            texts = [x for x in cells[row, span][~taken[row, span]].tolist() if x != ""]
            if row == block.header:
                texts += [cells[row, block.side]] if block.side >= left else []
            line = " ".join(map(text_of, texts))
            codes = row > block.header and len(texts) > 2
            if not codes and _is_title(line) and sum(map(is_number, texts)) < 2:
                lines[row] = line
        # Text that hangs on the block above, apart from the next title, is a footnote.
        if (
            over
            and top in lines
            and top + 1 not in lines
            and len(lines) > 1
            and (cells[top + 1] == "").all()
        ):
            del lines[top]
        own = list(lines.values())
        parent = level if level and len(level.own_titles) > len(own) else over or previous
        kept = parent.titles[: max(len(parent.titles) - len(own), 0)] if parent else []
        if any(describe(line).measure for line in own):
            kept = [line for line in kept if describe(line).measure not in MEASURES]
        block.titles, block.own_titles = kept + own, own
        above |= dict.fromkeys(block.columns, block)
        previous = block


def _is_title(line: str) -> bool:
    meaning = describe(line)
    if line.startswith("*") or "remark" in describe(" ".join(line.split()[:1])).tags:
        return False
    said = {"incremental", "cumulative", "ratio", "factor", "projected", "paid", "incurred"}
    return bool(meaning.name or meaning.measure or meaning.tags & said)


def check_edges(grid: Grid, cells: Cells, block: Block) -> None:
    """Refuse a row or column that belongs to the triangle but has no usable label."""
    body = cells[np.ix_(block.rows, block.columns)]

    def refuse(row: int, column: int, inside: bool, count: int, near: Cells, far: Cells) -> None:
        text = text_of(cells[row, column])
        meaning = describe(text)
        aside = {"total", "prior", "factor", "projected", "reserve", "ratio"}
        dated = re.search(r"\d{4}", text)  # as in "2023 YTD"
        if not count or (meaning.measure and not dated) or meaning.tags & aside:
            return
        edge, other = _count(near), _count(far)
        if inside or count < edge < other or other < edge == count - 1:
            raise InputError(
                f"{grid.source}, cell {grid.address(row, column)}: "
                f"{repr(text) if text else 'a blank'} is not a year, date or age, but it labels "
                "amounts in the triangle. Correct it, or choose the cells with --range."
            )

    first, last = block.rows[0], block.rows[-1]
    for row in block.margin:
        near, far = (body[0], body[-1]) if row < first else (body[-1], body[0])
        labelled = " ".join(map(text_of, cells[row, block.beside]))
        if row <= last + 1 and not describe(labelled).tags & {"total", "prior"}:
            refuse(row, block.side, row < last, _count(cells[row, block.columns]), near, far)
    first, last = block.columns[0], block.columns[-1]
    for column in block.beside:
        near, far = (body[:, 0], body[:, -1]) if column < first else (body[:, -1], body[:, 0])
        if first - 1 <= column <= last + 1:
            refuse(
                block.header,
                column,
                first < column < last,
                _count(cells[block.rows, column]),
                near,
                far,
            )


def staircases(cells: Cells, taken: Bools) -> list[tuple[int, int]]:
    """The top right corners of triangles of numbers that no block accounts for."""
    loose = (cells != "") & ~taken
    number = np.zeros((cells.shape[0] + 3, cells.shape[1] + 4), bool)
    number[:-3, 3:-1][loose] = [is_number(cell, zero=False) for cell in cells[loose].tolist()]
    rows, columns = cells.shape
    corner = np.ones(cells.shape, bool)
    for down in range(4):
        for left in range(down - 1, 4):
            here = number[down : down + rows, 3 - left : 3 - left + columns]
            corner &= here if left >= down else ~here
    corner[1:, :-1] &= ~corner[:-1, 1:].copy()
    return [(int(row), int(column)) for row, column in np.argwhere(corner)]
