"""A study's sources of triangles, cut into openings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats, Ints
from cdrtest.data import TriangleSet
from cdrtest.errors import InputError
from cdrtest.forecasters.opening import MIN_ORIGINS, Opening
from cdrtest.options.method import Method
from cdrtest.reserving.cells import Cells

BLOCK = 4096
"""Triangles taken at once, few enough to stay in the cache."""
Years = Literal["all", "latest"] | tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Block:
    """An opening, with what only the study may see: the cells a year later."""

    start: int
    """The position in its book of the block's first triangle."""
    opening: Opening
    closing: Mapping[str, Cells]

    def movement(self) -> dict[str, Floats]:
        """The figures of each past case that no forecaster changes."""
        opening = self.opening
        outcome, settled = opening.outcome(self.closing), opening.settled
        paid = opening.following(self.closing, settled) - opening.cells(settled).latest
        paid_in_year = np.where(outcome.counted, paid, 0).sum(axis=0)
        return {
            "opening_reserve": opening.reserve,
            "paid_in_year": paid_in_year,
            "closing_reserve": opening.reserve + outcome.cdr - paid_in_year,
            "cdr": outcome.cdr,
            "origins": opening.fit.origins.astype(float),
            **opening.sd_split,
            "actual_vs_expected": outcome.by_origin.actual_vs_expected.sum(axis=0),
            "re_estimation": outcome.by_origin.re_estimation.sum(axis=0),
            "beyond_horizon": outcome.beyond_horizon,
            "expected_drift": opening.drift,
        }

    def risk(self) -> dict[str, Floats]:
        """The same for next year's forecast."""
        opening = self.opening
        figures = {"reserve": opening.reserve, "mw_sd": opening.sd, "mack_se": opening.mack_se}
        return figures | opening.sd_split | {"expected_drift": opening.drift}

    def scorable(self, needs_mack_variance: bool) -> tuple[Opening, Floats]:
        return self.opening.scorable(self.closing, needs_mack_variance)


@dataclass(frozen=True, eq=False)
class Book:
    triangles: TriangleSet
    name: str = ""
    valuations: Years | None = None
    """In place of the study's own."""

    @property
    def source(self) -> str:
        """For messages."""
        return self.name or ", ".join(path.name for path in self.triangles.files) or "the data"

    @property
    def names(self) -> pd.Index:
        return self.triangles.names

    @property
    def keys(self) -> pd.DataFrame:
        return self.triangles.keys

    @property
    def contents(self) -> str:
        count, held = len(self.names), ", ".join(self.triangles.amounts)
        noun = "triangle" if count == 1 else "triangles"
        return f"{count:,} {noun} of {held}, as at {self.triangles.last_valuation}"

    @property
    def history(self) -> range:
        """Every opening year that could have five origins and a next diagonal."""
        return range(self.triangles.first_origin + MIN_ORIGINS - 1, self.triangles.last_valuation)

    def latest_valuations(self) -> Ints:
        """Each triangle's own last year."""
        years = self.triangles.valuations().astype(np.int16)[..., None]
        latest: Ints = (years * self.triangles.observed()).max(axis=(0, 1))
        return np.maximum(latest, self.triangles.first_origin).astype(np.intp)

    def years(self, default: Years) -> Sequence[int]:
        """The valuations to score."""
        wanted = default if self.valuations is None else self.valuations
        first, last = self.triangles.first_origin, self.triangles.last_valuation
        if isinstance(wanted, str) and not self.history:
            raise InputError(
                f"{self.source}: too short a history, {first} to {last}. A back-test needs "
                "five origins and one more diagonal, so six years. Add earlier years."
            )
        return chosen_years(wanted, self.history, range(first, last + 1), self.source)

    def bases(self, wanted: Sequence[str] = ()) -> list[str]:
        held = self.triangles.amounts
        for basis in wanted:
            if missing := {basis, "paid" if basis == "booked" else basis} - held.keys():
                raise InputError(
                    f"{self.source}: the {basis} basis needs {min(missing)} amounts. "
                    f"Name them with --column {min(missing)}=NAME, or choose another --basis."
                )
        bases = list(wanted) or [basis for basis in ("paid", "incurred") if basis in held]
        if not bases:
            raise InputError(f"{self.source}: no paid or incurred amounts. Use --column paid=NAME.")
        return [b + "_ibnr" if b == "incurred" and "paid" not in held else b for b in bases]

    def blocks(self, valuation: int, wanted: Sequence[str], method: Method) -> Iterator[Block]:
        for start, first_origin, amounts, names, keys in self._parts:
            known, closing = (
                {m: Cells.cut(cells, year - first_origin) for m, cells in amounts.items()}
                for year in (valuation, valuation + 1)
            )
            everyone = np.arange(len(names))
            for basis in self.bases(wanted):
                opening = Opening(basis, valuation, method, known, names, everyone, keys)
                for each in _apart_if_paid_is_absent(opening):
                    yield Block(start, each, closing)

    @cached_property
    def _parts(self) -> list[tuple[int, int, Mapping[str, Floats], pd.Index, pd.DataFrame]]:
        """Each block's start, first origin, amounts, names and keys."""
        whole = self.triangles
        if len(whole) <= BLOCK:
            return [(0, whole.first_origin, whole.amounts, whole.names, whole.keys)]
        parts: list[tuple[int, int, Mapping[str, Floats], pd.Index, pd.DataFrame]] = []
        for start in range(0, len(whole), BLOCK):
            part = slice(start, start + BLOCK)
            amounts = {m: cells[..., part] for m, cells in whole.amounts.items()}
            # A few long triangles widen the axes, which the other blocks should not pay for.
            first = _empty_rows(list(amounts.values()))
            spare = _empty_rows([cells.swapaxes(0, 1)[::-1] for cells in amounts.values()])
            amounts = {m: cells[first:, : cells.shape[1] - spare] for m, cells in amounts.items()}
            labels = whole.names[part], whole.keys.iloc[part]
            parts.append((start, whole.first_origin + first, amounts, *labels))
        return parts


def chosen_years(
    wanted: Years, history: Sequence[int], covered: Sequence[int], source: str
) -> Sequence[int]:
    if isinstance(wanted, str):
        return history if wanted == "all" else history[-1:]
    for year in wanted:
        if year not in covered:
            raise InputError(
                f"{source}: no valuation {year}; the data run from {covered[0]} to {covered[-1]}. "
                "Set --valuations to opening years within that."
            )
    return wanted


def _empty_rows(arrays: Sequence[Floats]) -> int:
    """How many leading rows hold nothing in any of them."""
    rows = range(len(arrays[0]))
    return next((k for k in rows if not all(np.isnan(a[k]).all() for a in arrays)), 0)


def _apart_if_paid_is_absent(opening: Opening) -> list[Opening]:
    """Without paid, ultimate less incurred is IBNR, which is never pooled with reserves."""
    if opening.basis != "incurred":
        return [opening]
    paid, incurred = (opening.known[measure].latest for measure in ("paid", "incurred"))
    alone = np.isnan(paid).all(axis=0) & ~np.isnan(incurred).all(axis=0)
    if not alone.any():
        return [opening]
    parts = [
        opening.select(np.flatnonzero(~alone)),
        opening.on("incurred_ibnr").select(np.flatnonzero(alone)),
    ]
    return [part for part in parts if len(part)]


def data_checks(books: Sequence[Book]) -> pd.DataFrame:
    from cdrtest.data.checks import check

    checks = [check(book.triangles).assign(source=book.source) for book in books]
    columns = ["triangle", "measure", "origin", "age", "check", "value", "source"]
    return pd.concat(checks) if checks else pd.DataFrame(columns=columns)
