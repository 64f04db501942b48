"""The tables of an export, each with its title and the role of each column."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from cdrtest.arrays import Bools, Floats
from cdrtest.data.files.grids import SUFFIXES, Grid, frame_grid, read_grids
from cdrtest.data.layouts.table import Table, blank, table_under
from cdrtest.data.own_model.headings import levels_of, role_of, stated_signs
from cdrtest.data.parse.codes import distinct
from cdrtest.data.parse.numbers import UNKNOWN, is_number, read_numbers, text_of
from cdrtest.data.parse.vocabulary import describe, fold, is_total
from cdrtest.errors import InputError
from cdrtest.options.own_model import OWN_ROLES, SHARED_ROLES
from cdrtest.options.reading import ReadOptions

Kind = Literal["triangles", "forecasts", "outcomes", "forecasts and outcomes"]
YEAR_ROLES = ("opening_valuation", "valuation", "closing_valuation", "year")


@dataclass(frozen=True, eq=False)
class Header:
    """A sheet's header row, and what its headings say."""

    grid: Grid
    row: int
    roles: dict[str, str | None]
    """By heading."""
    chosen: frozenset[str]
    """The headings whose role the user gave."""

    def all(self, *roles: str | None) -> list[str]:
        """The headings in these roles. A column that the user named sets aside its rivals."""
        found = [heading for role in roles for heading, its in self.roles.items() if its == role]
        return [heading for heading in found if heading in self.chosen] or found

    def one(self, role: str) -> str | None:
        found = self.all(role)
        found = [heading for heading in found if heading.casefold() == role] or found
        if len(found) > 1:
            raise InputError(
                f"{self.grid.source}: '{found[0]}' and '{found[1]}' could each be the {role}. "
                f"Choose with --column {role}=NAME."
            )
        return found[0] if found else None

    @property
    def levels(self) -> dict[str, float]:
        """Where simulations or levels run down, a number in a heading is a line's code."""
        down = self.all("simulation", "level") and not self.all("sd")
        return {} if down else levels_of(self.all(None))

    @property
    def has_forecasts(self) -> bool:
        if self.all("simulation", "level", "sd") or len(self.levels) > 1:
            return True
        long = len(self.grid.head) > 100  # enough rows to be simulations
        if self.all("cdr"):
            return not self.all("opening_reserve") or self._repeats
        return long and not self.all("opening_reserve", "origin") and self._repeats

    @property
    def _repeats(self) -> bool:
        """Whether the first rows are mostly of the same lines and years, as simulations are."""
        labels = self.all("line", "basis", *YEAR_ROLES)
        at = [k for k, cell in enumerate(self.grid.head[self.row]) if _heading(cell) in labels]
        rows = self.grid.head[self.row + 1 :][:200, at].tolist()
        return len(set(map(tuple, rows))) < len(rows) / 2

    @property
    def has_outcomes(self) -> bool:
        if self.all("actual"):
            return True
        if self.has_forecasts:
            return bool(self.all("closing_reserve")) and not self.all("simulation")
        return bool(self.all("opening_reserve", "closing_reserve"))


@dataclass(eq=False)
class Sheet:
    """One table as it is being read. It keeps count of the columns that were used."""

    header: Header
    table: Table
    title: tuple[str, ...]
    """The sheet's name, and the lines above and below the table."""
    notes: list[str] = field(default_factory=list)
    """Each choice that was made in reading it."""
    notices: list[str] = field(default_factory=list)
    """What was not used, and whatever else must lead the results."""
    used: set[str] = field(default_factory=set)

    @property
    def source(self) -> str:
        return self.table.source

    def numbers(self, headings: Sequence[str]) -> Iterator[Floats]:
        """Each column, NaN where blank. A dash is nil."""
        self.used.update(headings)
        mark = self.table.decimal(self.numeric(self.header.all(None)) + list(headings))
        for heading in headings:
            read = read_numbers(self.table.column(heading), mark)
            self.table.refuse(read.bad, heading, "a number")
            yield np.where(read.values == UNKNOWN, np.nan, read.values + 0.0)

    def numeric(self, headings: Iterable[str]) -> list[str]:
        """Those of these columns that mostly hold numbers."""

        def holds_numbers(heading: str) -> bool:
            cells = self.table.column(heading)
            if cells.dtype.kind != "O":
                return True
            filled = cells[~blank(cells)][:50]
            return sum(map(is_number, filled)) > len(filled) / 2

        return list(filter(holds_numbers, headings))

    def leave_out(self, rows: Bools, what: str) -> None:
        if rows.any():
            self.notices.append(f"rows not used: {what} ({rows.sum():,})")
            self.table = self.table.take(~rows)

    def fault(self, row: int, message: str) -> InputError:
        return InputError(f"{self.table.place(row)}: {message}")


def _heading(cell: object) -> str:
    return " ".join(text_of(cell).split())


def named_columns(reading: ReadOptions) -> list[tuple[str, str]]:
    return [(role, name) for role, names in reading.column.items() for name in names.split("|")]


def _header(grid: Grid, reading: ReadOptions) -> Header | None:
    """Of the first rows that are about as wide as the table, that with most known headings."""
    named = {fold(name): "line" for name in reading.key}
    for role, name in named_columns(reading):
        if role in (*OWN_ROLES, *SHARED_ROLES):
            named[fold(name)] = {"triangle": "line", "omit": "ignore"}.get(role, role)
    rows = [list(filter(None, map(_heading, row))) for row in grid.head[:60].tolist()]
    if sum(map(bool, rows)) < 2:
        return None
    usual = np.median([len(row) for row in rows if row])

    def score(k: int) -> int:
        known = {named.get(fold(cell)) or role_of(cell) for cell in rows[k] if not is_number(cell)}
        return len(known - {None, "mean", "sd"}) if len(rows[k]) > 0.6 * usual else -1

    row = max(range(len(rows)), key=score)
    roles = {cell: named.get(fold(cell)) or role_of(cell) for cell in rows[row]}
    return Header(grid, row, roles, frozenset(cell for cell in roles if fold(cell) in named))


def files_of(source: object) -> list[Path]:
    """A folder stands for its files, as where a model writes one for each valuation."""
    if not isinstance(source, Path):
        return []
    if not source.is_dir():
        return [source]
    files = (path for path in sorted(source.iterdir()) if path.suffix.lower() in SUFFIXES)
    return [path for path in files if not path.name.startswith(("~$", "."))]


def headers(source: Path | pd.DataFrame, reading: ReadOptions) -> list[Header]:
    grids = [frame_grid(source)] if isinstance(source, pd.DataFrame) else []
    grids += [grid for path in files_of(source) for grid in read_grids(path, reading)]
    found = (_header(grid, reading) for grid in grids if not grid.hidden)
    return [header for header in found if header]


def open_sheet(header: Header, reading: ReadOptions) -> Sheet:
    grid = header.grid
    table = table_under(grid, header.row, reading)
    title = [*filter(None, [grid.sheet]), *grid.lines(header.row)]
    body = np.ones(len(table), bool)
    # A row of units under the header, and notes at the foot, say as much as a title does.
    for ends in (range(len(table))[:1], range(len(table))[:-12:-1]):
        for row in ends:
            cells = list(filter(None, (text_of(column[row]) for column in table.cells)))
            if any(map(is_number, cells)) or (row and len(cells) > 1):
                break
            body[row] = False
            title.append(" ".join(cells))
    if not body.any():
        raise InputError(f"{grid.source}: there are no rows under the header.")
    if index := table.find("Unnamed: 0"):  # pandas' name for row numbers that were saved
        header.roles[index] = "ignore"
    sheet = Sheet(header, table.take(body), tuple(title))
    _leave_out_grand_total(sheet)
    return sheet


def _leave_out_grand_total(sheet: Sheet) -> None:
    """A last row that is called Total, and has no year of the others, sums over the years."""
    table = sheet.table
    if any(is_total(text_of(column[-1])) for column in table.cells) and len(table) > 1:
        for year in sheet.header.all(*YEAR_ROLES)[:1]:
            codes = distinct(table.column(year))[0]
            if codes[-1] not in codes[:-1]:
                sheet.leave_out(codes == codes[-1], "the total of all years")


def file_kind(source: Path | str | pd.DataFrame, reading: ReadOptions | None = None) -> Kind:
    """What a file holds, by its headings. One with any sheet of triangles is `triangles`."""
    reading = reading or ReadOptions()
    source = Path(source) if isinstance(source, str) else source
    if isinstance(source, Path) and not source.is_file():
        return "triangles"
    found = headers(source, reading)
    own = [header for header in found if _is_own(header)]
    if not own or any(_names_origins(header) for header in found if header not in own):
        return "triangles"
    if not any(header.has_forecasts for header in own):
        return "outcomes"
    return "forecasts and outcomes" if any(h.has_outcomes for h in own) else "forecasts"


def _names_origins(header: Header) -> bool:
    headings = [heading for heading, role in header.roles.items() if role in (None, "origin")]
    tags = (describe(heading).tags for heading in headings if describe(heading).plain)
    return any(each & {"origin", "underwriting", "development"} for each in tags)


def _is_own(header: Header) -> bool:
    """Stricter than reading a file that the user calls an export: a triangle must never pass."""
    if header.all("opening_reserve") and header.all("closing_reserve", "actual", "cdr"):
        return True
    if _names_origins(header):
        return False
    percentiles = [heading for heading in header.levels if re.search("[^ 0-9.]|^0\\.", heading)]
    title = " ".join(header.grid.lines(header.row))
    return bool(
        header.all("simulation", "level", "sd")
        or (header.all(*YEAR_ROLES) and len(percentiles) > 1)
        or any(fold(heading) == "cdr" for heading in header.roles)
        or (header.has_forecasts and stated_signs(title))
    )
