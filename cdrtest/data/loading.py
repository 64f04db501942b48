"""From files, a frame or a `chainladder.Triangle` to a `TriangleSet`."""

import re
from collections import Counter
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cdrtest.data.assemble.annual import Annual, refuse_projections, to_years
from cdrtest.data.assemble.assembly import assemble
from cdrtest.data.assemble.timeline import as_at
from cdrtest.data.exchange import from_chainladder, from_frame
from cdrtest.data.files.grids import HEAD, SUFFIXES, Grid, frame_grid, read_grids
from cdrtest.data.layouts.extracts import Context, Extract, named
from cdrtest.data.layouts.headers import long_header
from cdrtest.data.layouts.long import read_long
from cdrtest.data.layouts.ranges import bare, cropped
from cdrtest.data.layouts.roles import time_columns
from cdrtest.data.layouts.table import Table, table_under
from cdrtest.data.layouts.wide import read_wide
from cdrtest.data.parse.codes import distinct
from cdrtest.data.parse.numbers import is_number, text_of
from cdrtest.data.parse.vocabulary import AS_AT, SHORT, fold
from cdrtest.data.picking import picked
from cdrtest.data.questions import AmbiguousInput
from cdrtest.data.triangles import Reading, TriangleSet
from cdrtest.errors import InputError, suggest
from cdrtest.options.reading import ReadOptions


def load(source: Any, **given: Any) -> TriangleSet:
    """The triangles in files, a frame or a `chainladder.Triangle`. See `cdrtest.load`."""
    options = ReadOptions.checked({name: x for name, x in given.items() if x is not None})
    if isinstance(source, TriangleSet):
        if refused := _needs_reading(source, options):
            raise InputError(
                f"These triangles are already read, so --{refused.replace('_', '-')} cannot apply. "
                "Give it when loading the file."
            )
        triangles = _until(source, options)
    else:
        exported = from_frame(source) if isinstance(source, pd.DataFrame) else None
        if exported and not _needs_reading(exported, options) and options.as_at is None:
            triangles = exported
        else:
            triangles = _read(source, options)
    return picked(triangles, options.select)


def _needs_reading(triangles: TriangleSet, options: ReadOptions) -> str | None:
    """An option that has no meaning for triangles already read."""
    given = options.model_dump(exclude_defaults=True, exclude={"as_at", "select", "cumulative"})
    if given.get("measure") in triangles.amounts:
        del given["measure"]
    return next(iter(given), None)


def _until(triangles: TriangleSet, options: ReadOptions) -> TriangleSet:
    if (last := as_at(options.as_at)) is None:
        return triangles
    if last.kind != "dated":
        return triangles.until(last.value)
    if (last.date().month, last.date().day) != (12, 31):
        raise InputError("These triangles are already in years. Give --as-at as a year.")
    return triangles.until(last.date().year)


def _read(source: Any, chosen: ReadOptions) -> TriangleSet:
    files: list[Path] = []
    if isinstance(source, pd.DataFrame):
        grids = [(frame_grid(source), "")]
    elif hasattr(source, "is_cumulative"):
        frame, chosen = from_chainladder(source, chosen)
        grids = [(frame_grid(frame, "chainladder.Triangle"), "")]
    else:
        files = _files(source)
        grids = [
            (grid, name)
            for file, name in zip(files, _file_names(files), strict=True)
            for grid in read_grids(file, chosen)
        ]
    extracts, passed = _extracts(grids, chosen)
    parts = [to_years(extract, chosen) for extract in extracts]
    parts, summaries = _without_summaries(parts)
    refuse_projections(parts)
    triangles = assemble(parts, chosen)
    _check_options_held(triangles, extracts, chosen)
    return replace(
        triangles, readings=(*triangles.readings, *summaries, *passed), files=tuple(files)
    )


def _files(source: Any) -> list[Path]:
    paths = list(source) if isinstance(source, list | tuple) else [source]
    if not paths or not all(isinstance(path, str | PathLike) for path in paths):
        raise InputError("Give a path, a list of paths, a DataFrame or a chainladder.Triangle.")
    files = []
    for path in map(Path, paths):
        inside = [path]
        if path.is_dir():
            inside = [p for p in sorted(path.iterdir()) if p.suffix.lower() in SUFFIXES]
            # Hidden files, and those that an open spreadsheet leaves, are not data.
            inside = [p for p in inside if not p.name.startswith((".", "~$"))]
        if not inside:
            raise InputError(f"{path}: the folder holds no {', '.join(SUFFIXES)} file.")
        files += inside
    return list({file.resolve(): file for file in files}.values())


def _file_names(files: list[Path]) -> list[str]:
    """What each file's name may say about its contents. A lone file's says nothing."""
    if len(files) == 1:
        return [""]
    shared = max(Counter(file.name for file in files).values()) > 1
    return [f"{f.resolve().parent.name} {f.stem}" if shared else f.stem for f in files]


def _extracts(
    grids: list[tuple[Grid, str]], options: ReadOptions
) -> tuple[list[Extract], list[Reading]]:
    found: list[Extract | Reading] = []
    tables: dict[object, tuple[Table, Context]] = {}
    sheets: list[tuple[Grid, Context]] = []
    ignored = [fold(name) for role, name in options.named() if role == "ignore"]
    tabs = {fold(grid.sheet) for grid, _ in grids}
    remarks: dict[str, list[str]] = {}
    for grid, file in grids:
        context: Context = {"file": (file,), "sheet": (_tab(grid.sheet, tabs),), "title": ()}
        if grid.hidden or fold(grid.sheet) in ignored:
            why = "the sheet is hidden; --sheet reads it" if grid.hidden else "as asked"
            found.append(Reading(grid.source, "passed over", notes=(why,)))
            continue
        whole = grid
        if options.range:
            grid, context["title"] = cropped(grid, options.range[0])
        as_given = grid
        grid, header = long_header(grid, options)
        if header is None:
            sheets.append((bare(grid, options) or grid, context))
            if grid is not as_given:
                why = "a table of the latest diagonal is a summary of the triangles beside it"
                found.append(Reading(grid.source, "passed over", notes=(why,)))
            remarks.setdefault(grid.file, []).extend(whole.lines(HEAD, AS_AT))
            continue
        context["title"] += grid.lines(header)
        table = table_under(grid, header, options)
        # One table may be spread over files or sheets that differ only by a date or a part number.
        outer = [named(line, options) for layer in context.values() for line in layer]
        same = (*table.columns, *((m.name, m.measure, m.tags & {"incremental"}) for m in outer))
        tables[same] = (tables[same][0].join(table) if same in tables else table, context)
    _check_names([grid for grid, _ in grids], list(tables.values()), sheets, options)
    found += [read_long(table, context) for table, context in tables.values()]
    for grid, context in sheets:
        nothing = Reading(
            grid.source, "passed over", notes=("no triangle or long table was found",)
        )
        dated = tuple(remarks[grid.file])
        found += [
            replace(item, remarks=dated) if isinstance(item, Extract) else item
            for item in read_wide(grid, context, options) or [nothing]
        ]

    extracts = [item for item in found if isinstance(item, Extract)]
    passed = [item for item in found if isinstance(item, Reading)]
    if real := [x for x in extracts if not x.amounts[0][0].projected]:
        projections = (x.source for x in extracts if x.amounts[0][0].projected)
        passed += [Reading(x, "passed over", notes=("it holds projections",)) for x in projections]
    if not extracts:
        raise _nothing_found(grids[0][0], passed, options)
    return real or extracts, passed


def _without_summaries(parts: list[Annual]) -> tuple[list[Annual], list[Reading]]:
    """A table of one diagonal, which wide triangles already reach, sums up their results."""
    reached = {part.reading.as_at for part in parts if part.reading.layout.startswith("wide")}
    kept, passed = [], []
    for part in parts:
        table = part.reading.layout == "long table" and part.reading.as_at in reached
        if table and part.is_one_diagonal():
            why = "it is a summary of the latest diagonal"
            passed.append(Reading(part.reading.source, "passed over", notes=(why,)))
        else:
            kept.append(part)
    return kept, passed


def _tab(name: str, tabs: set[str]) -> str:
    """`Motor Inc` is incurred when there is a `Motor Paid`, and a company when there is not."""
    for short, (measure, others) in SHORT.items():
        word = re.compile(rf"(?<![^\W_]){short}(?![^\W_])", re.IGNORECASE)
        if word.search(name) and tabs & {fold(word.sub(x, name)) for x in others.split()}:
            return word.sub(measure, name)
    return name


def _check_names(
    grids: list[Grid],
    tables: list[tuple[Table, Context]],
    sheets: list[tuple[Grid, Context]],
    options: ReadOptions,
) -> None:
    """A mistyped sheet or column must not leave the reader to choose for itself."""
    for sheet in options.sheet:
        if all(fold(sheet) != fold(grid.sheet) for grid in grids):
            raise InputError(f"{grids[0].file}: there is no sheet '{sheet}'.")
    headings = [name for table, _ in tables for name in table.columns]
    for name in [*(name for _, name in options.named()), *options.key]:
        if fold(name) in map(fold, headings):
            continue
        columns = (cells for table, _ in tables for cells in table.cells if cells.dtype.kind == "O")
        values = {text_of(x) for cells in columns for x in distinct(cells)[1][:30]}
        titles = {x for _, c in (*tables, *sheets) for lines in c.values() for x in lines}
        titles |= {grid.sheet for grid in grids}
        titles |= {x for grid, _ in sheets for x in grid.cells().flat if isinstance(x, str)}
        if fold(name) not in map(fold, values) and all(fold(name) not in fold(x) for x in titles):
            hint = suggest(name, headings or sorted(x for x in titles if x and not is_number(x)))
            raise InputError(f"{grids[0].file}: no column or title is named '{name}'. {hint}")


def _nothing_found(grid: Grid, passed: list[Reading], options: ReadOptions) -> InputError:
    rows = [[text_of(x) for x in row if x != ""] for row in grid.head[:20].tolist()]
    if len(passed) == 1 and not any(rows):
        return InputError(f"{grid.source}: it is empty.")
    widest = max(rows, key=len, default=[])
    times = time_columns(widest, options, grid.source)
    lacks = "origin" if not times.origin else "age" if not times.development else None
    why = "; ".join(f"{reading.source}: {reading.notes[0]}" for reading in passed[:5])
    if lacks is None:
        return InputError(
            f"{why}. There are no years, dates or ages under '{times.origin[0]}' and "
            f"'{times.development[0]}'."
        )
    return AmbiguousInput(
        f"{why}. A long table needs a column for the origin and one for the age or valuation: "
        f"name the missing one, as in --column {lacks}=NAME (the headings seem to be: "
        f"{', '.join(widest[:12])[:300]}). A wide triangle needs ages across and origins down, or "
        "--sheet, --range and --measure.",
        "column",
        "range",
    )


def _check_options_held(
    triangles: TriangleSet, extracts: list[Extract], options: ReadOptions
) -> None:
    """An option that the file's own labels overrule everywhere is a mistake in one of them."""
    source = extracts[0].source
    if options.measure and options.measure not in triangles.amounts:
        raise InputError(
            f"{source}: --measure says {options.measure}, but the file's labels say otherwise. "
            f"Drop the option, or overrule a label with --column {options.measure}=NAME."
        )
    forms = {
        c.form
        for x in extracts
        for c, _ in x.amounts
        if x.layout != "transactions" and c.measure != "premium"
    }
    for flag, other in (("incremental", "cumulative"), ("cumulative", "incremental")):
        if getattr(options, flag) and forms == {other}:
            raise InputError(
                f"{source}: the amounts are labelled {other}, against --{flag}. "
                "Drop the option, or correct the label."
            )
