"""Wide triangles: what a block's labels and titles say that it holds."""

import re
from dataclasses import replace

import numpy as np

from cdrtest.arrays import Floats, Ints
from cdrtest.data import limits
from cdrtest.data.files.grids import Grid
from cdrtest.data.layouts.blocks import Block, add_titles, check_edges, find_blocks, staircases
from cdrtest.data.layouts.extracts import (
    FLOWS,
    Content,
    Context,
    Extract,
    content_of,
    key_codes,
    named,
    nearest_first,
    triangles_of,
)
from cdrtest.data.parse.codes import combine, first_repeat
from cdrtest.data.parse.labels import Axis, date_order, label, read_axis
from cdrtest.data.parse.numbers import (
    UNCALCULATED,
    Cells,
    Numbers,
    decimal_mark,
    is_number,
    not_a_number,
    read_numbers,
    text_of,
)
from cdrtest.data.parse.vocabulary import AS_AT, MEASURES, describe, fold
from cdrtest.data.questions import AmbiguousInput
from cdrtest.data.triangles import Reading
from cdrtest.errors import InputError
from cdrtest.options.reading import ReadOptions


def read_wide(grid: Grid, context: Context, options: ReadOptions) -> list[Extract | Reading]:
    """Each block on the sheet, or the reason why it was passed over."""
    cells = grid.cells().copy()
    blocks, taken = find_blocks(cells)
    add_titles(blocks, cells, taken)
    bodies = (cells[np.ix_(block.rows, block.columns)].ravel() for block in blocks)
    mark = options.decimal or decimal_mark(bodies, grid.source, grid.separator)
    # Lines that name nothing may still give the date of the whole sheet.
    top = grid.lines(min((block.header for block in blocks), default=0), AS_AT)
    dates = [line for line in top if not (describe(line).name or describe(line).measure)]
    context = context | {"title": (*context["title"], *dates)}
    found = [_read_block(grid, cells, block, context, options, mark) for block in blocks]
    for row, column in staircases(cells, taken):
        place = f"{grid.source}, near cell {grid.address(row, column)}"
        above = [
            x
            for x in cells[max(row - 4, 0) : row, : column + 1].ravel()[::-1]
            if isinstance(x, str) and x
        ]
        small = _small(read_numbers(cells[row, column - 2 : column + 1], mark).values)
        lines = [*above, *context["sheet"]]
        if content_of(lines, options, small).measure != "other":
            raise AmbiguousInput(
                f"{place}: these numbers look like a triangle, but it has no row of ages with a "
                "column of origins. Label it, read it with --range, or leave it out with --sheet.",
                "range",
                "sheet",
            )
        found.append(Reading(place, "passed over", notes=("it holds no claims amounts",)))
    if not found and (lost := np.argwhere(cells == UNCALCULATED)).size:
        title = content_of([*grid.lines(lost[0, 0]), *context["sheet"]], options)
        if title.measure in MEASURES:
            place = f"{grid.source}, cell {grid.address(*lost[0])}"
            raise InputError(f"{place}: {not_a_number(UNCALCULATED)}")
    return found


def _small(values: Floats, limit: float = 10) -> bool:
    values = values[np.isfinite(values) & (values != 0)]
    return bool(len(values) and np.median(np.abs(values)) < limit)


def _link_ratios(values: Floats) -> bool:
    """Whether these stay near or above 1, and come down to it along each row."""
    rows = [
        row for row in (row[np.isfinite(row) & (row != 0)] for row in values[:3]) if len(row) > 2
    ]
    return bool(rows) and all(
        0.9 < row[-1] < 1.1 and row[-1] < row[0] < 50 and row.min() > 0.8 for row in rows
    )


def _read_block(
    grid: Grid, cells: Cells, block: Block, context: Context, options: ReadOptions, mark: str
) -> Extract | Reading:
    corners = (
        grid.address(block.rows[0], block.columns[0]),
        grid.address(block.rows[-1], block.columns[-1]),
    )
    source = f"{grid.source}, cells {':'.join(corners)}"
    last = label(cells[block.header, block.columns[-1]])
    affix = last.affix if last else ""
    context = context | {"title": (*context["title"], *block.titles, block.heading)}
    lines = [affix, *nearest_first(context)]
    notes: list[str] = []
    gathers = text_of(cells[block.header, block.columns[-1]]).endswith("+")
    if gathers and sum(is_number(x, zero=False) for x in cells[block.rows, block.columns[-1]]) != 1:
        notes.append("the last column, which gathers later ages, is passed over")
        block = replace(block, columns=block.columns[:-1])
    body = cells[np.ix_(block.rows, block.columns)]
    numbers = read_numbers(body, mark)
    content = content_of(lines, options, _small(numbers.values))
    if options.range and options.measure:
        content = replace(content, measure=None)
    content = replace(content, projected=content.projected and is_number(body[-1, -1], zero=False))
    if _link_ratios(numbers.values) and not any(describe(x).measure for x in block.own_titles):
        return Reading(source, "passed over", notes=("its values are those of link ratios",))
    keys, kinds = _row_keys(cells, block, options)
    if content.measure == "other" and kinds is None:
        return Reading(source, "passed over", notes=(f"'{content.heading}' is no claims amount",))
    if not (np.nan_to_num(numbers.values, posinf=0).any() or numbers.bad.any()):
        return Reading(source, "passed over", notes=("it is empty",))
    check_edges(grid, cells, block)

    across, down, column, row = _axes(grid, cells, block, options)
    turned = _transposed(cells, block, across, down, column, row, numbers.values)
    if (ages := down if turned else across).kind == "number":
        _check_steps(source, ages)
    triangle, count, labels = triangles_of(keys, len(block.rows))
    shape = (len(down), len(across), count)
    limits.check_cells(source, *shape)

    def dense(values: Floats, rows: Ints) -> Floats:
        spread = np.full(shape, np.nan)
        spread[row[rows, None], column, triangle[rows, None]] = values[rows]
        return np.ascontiguousarray(spread.swapaxes(0, 1)) if turned else spread

    everything = np.arange(len(block.rows))
    groups = [(content, everything)]
    if kinds is not None:
        groups = [
            (content_of([text, *lines], options, _small(numbers.values[rows])), rows)
            for code, text in enumerate(kinds[1])
            if len(rows := np.flatnonzero(kinds[0] == code))
        ]
        notes += [f"rows passed over: {c.heading}" for c, _ in groups if c.measure == "other"]
    premium = _premium(cells, block, turned, mark, options, notes)
    amounts, faults = [], {}
    for content, rows in groups:
        if content.measure == "other":
            continue
        if pair := first_repeat(row[rows] * count + triangle[rows], len(down) * count):
            first, second = (grid.address(block.rows[rows[i]], block.side) for i in pair)
            repeated = text_of(cells[block.rows[rows[pair[1]]], block.side])
            raise InputError(
                f"{grid.source}, cell {second}: '{repeated}' is already in {first}. "
                "Remove one row, or give each triangle its own title."
            )
        for i, j in np.argwhere(numbers.bad[rows]):
            i = rows[i]
            at = (int(row[i]), int(column[j]))
            faults[at[::-1] if turned else at] = (
                f"{grid.source}, cell {grid.address(block.rows[i], block.columns[j])}: "
                f"{not_a_number(body[i, j])}"
            )
        # A workbook stores 65% as 0.65, which beside a far larger premium can only be a ratio.
        tiny = (
            premium is not None and _small(numbers.values, 2) and not _small(premium[1].values, 100)
        )
        ratio = content.measure != "premium" and (content.ratio or numbers.percent or tiny)
        amounts.append((replace(content, ratio=ratio), dense(numbers.values, rows)))
    if not amounts:
        return Reading(source, "passed over", notes=tuple(notes))
    if premium:
        values = np.broadcast_to(premium[1].values, body.shape)
        given = np.flatnonzero(~np.isnan(values).all(axis=1))
        amounts.append((Content("premium", premium[0]), dense(values, given)))
    origins, development = (across, down) if turned else (down, across)
    layout = "wide, origins across" if turned else "wide, origins down"
    return Extract(source, layout, origins, development, amounts, labels, context, notes, faults)


def _axes(
    grid: Grid, cells: Cells, block: Block, options: ReadOptions
) -> tuple[Axis, Axis, Ints, Ints]:
    """The labels across and down, and the position of each column and row on them."""
    top = cells[block.header, block.columns].tolist()
    codes, side = key_codes(cells[block.rows, block.side], fill=True)
    used, codes = np.unique(codes, return_inverse=True)
    side = side[used].tolist()
    order = options.date_order or date_order([*top, *side], grid.source, periods=True)
    corner = text_of(cells[block.header, block.side])
    over = cells[max(block.header - 1, 0) : block.header, block.columns].ravel()
    heading = " ".join(
        text_of(x)
        for x in over
        if "development" in describe(text_of(x)).tags or not describe(text_of(x)).measure
    )

    def place(row: int, column: int) -> str:
        return f"{grid.source}, cell {grid.address(row, column)}"

    across, column = read_axis(top, heading, order, lambda i: place(block.header, block.columns[i]))
    down, row = read_axis(
        side, corner, order, lambda i: place(block.rows[(codes == i).argmax()], block.side)
    )
    if {"origin", "development"} <= down.tags:  # as in "Accident year / development month"
        across = replace(across, tags=across.tags | (down.tags & {"month", "quarter"}))
        ages_first = "development" in describe(re.split(r"[/\\]", corner)[0]).tags - {"origin"}
        down = replace(down, tags=frozenset({"development"} if ages_first else ()))
    return across, down, column, row[codes]


def _transposed(
    cells: Cells, block: Block, across: Axis, down: Axis, column: Ints, row: Ints, values: Floats
) -> bool:
    by_one = [np.diff(axis.values).min(initial=99) == 1 for axis in (across, down)]
    if (across.kind == "number") != (down.kind == "number"):
        short_years = "origin" in down.tags and down.values[0] > 1 and by_one[1]
        return down.kind == "number" and not short_years
    if across.kind != "number":
        # No amount is valued before its origin.
        a, d = (x.values // 12 if x.kind == "dated" else x.values for x in (across, down))
        lag = (a[column] - d[row][:, None])[np.isfinite(values) & (values != 0)]
        return bool((lag < 0).sum() > (lag > 0).sum())
    if by_one[0] != by_one[1]:
        return bool(by_one[0])
    if "origin" in down.tags | across.tags:
        return "origin" not in down.tags
    values = np.where(np.isfinite(values), values, np.nan)
    rises = [(np.diff(values, axis=axis) >= 0).sum() for axis in (0, 1)]
    return "development" in down.tags and bool(rises[0] > rises[1])


def _check_steps(source: str, ages: Axis) -> None:
    steps = np.diff(ages.values)
    usual = min(steps[0], np.bincount(steps).argmax())
    if (odd := steps % usual != 0).any():
        raise InputError(
            f"{source}: age {ages.values[1:][odd][0]} breaks the steps of {usual}. Correct it, or "
            "leave it out with --range. If the whole latest diagonal is a part year, leave that "
            "out too with --as-at."
        )


def _row_keys(
    cells: Cells, block: Block, options: ReadOptions
) -> tuple[dict[str, tuple[Ints, Cells]], tuple[Ints, Cells] | None]:
    """The columns beside a block that name each row's triangle, and the one for its measure."""
    origin, origins = key_codes(cells[block.rows, block.side], fill=True)
    repeats = len(np.unique(origin)) < len(origin)
    keys, kinds = {}, None
    for column in block.beside:
        written = cells[block.rows, column]
        heading = text_of(cells[block.header, column])
        tags = describe(heading).tags
        sample = [x for x in written[:50].tolist() if x != ""]
        if (
            not sample
            or "remark" in tags
            or (column > block.columns[0] > block.side and not heading)
        ):
            continue
        codes, texts = key_codes(written, fill=True)
        if len(set(sample)) == 1 and written[0] == "" and not repeats:  # a label beside the middle
            codes, texts = np.zeros_like(codes), np.array([text_of(sample[0])], dtype=object)
        present = texts[np.unique(codes)]
        chosen = fold(heading) in map(fold, options.key)
        numeric = any(map(is_number, sample)) and not tags & {"key", "code"}
        if (
            not chosen
            and numeric
            and (column > block.side or describe(heading).measure or not repeats)
        ):
            continue
        if len(present) < 30 and any(named(text, options).measure in FLOWS for text in present):
            kinds = (codes, texts)
            names = [named(text, options).name for text in texts]
            if (
                len(
                    {
                        n
                        for n, t in zip(names, texts, strict=True)
                        if named(t, options).measure in FLOWS
                    }
                )
                > 1
            ):
                keys[heading or "segment"] = key_codes(np.array(names, dtype=object)[codes])
        elif chosen or (
            not options.key
            and (
                len(present) == 1
                or (repeats and combine([origin, codes], len(codes))[1] > len(origins))
            )
        ):
            if chosen or repeats or heading:
                keys[heading or f"key {len(keys) + 1}"] = (codes, texts)
            else:
                block.titles.append(present[0])
    return keys, kinds


def _premium(
    cells: Cells, block: Block, turned: bool, mark: str, options: ReadOptions, notes: list[str]
) -> tuple[str, Numbers] | None:
    """The premium by origin, shaped to spread over the block. Other margins are noted."""
    columns = {text_of(cells[block.header, c]): cells[block.rows, c][:, None] for c in block.beside}
    rows = {text_of(cells[r, block.side]): cells[r, block.columns][None] for r in block.margin}
    margins = rows if turned else columns
    found = [name for name in margins if named(name, options).measure == "premium"]
    best = max(
        found, key=lambda n: (not describe(n).measure, "earned" in describe(n).tags), default=None
    )
    for what, lines in (("columns", columns), ("rows", rows)):
        unused = [
            n for n, x in lines.items() if n and n != best and any(map(is_number, x.ravel()[:50]))
        ]
        if unused:
            notes.append(f"{what} passed over: {', '.join(unused[:8])}")
    if best is None:
        return None
    numbers = read_numbers(margins[best], mark)
    if numbers.bad.any():
        notes.append(
            f"'{text_of(margins[best][numbers.bad][0])}' under '{best}' is taken as unknown"
        )
    return best, numbers
