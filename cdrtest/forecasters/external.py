"""The user's own model, from a file of forecasts."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.arrays import Bools, Floats, Ints
from cdrtest.data import Table
from cdrtest.errors import InputError, suggest
from cdrtest.forecasters.distributions import Draws, Normal, Quantiles
from cdrtest.forecasters.opening import Opening
from cdrtest.forecasters.protocol import Declined, Distribution, Forecaster
from cdrtest.options.own_model import Form

COLUMNS = ("triangle", "valuation", "basis", "mean", "sd", "cdr")
MIN_DRAWS = 100


class External(Forecaster):
    """Rows name a triangle, valuation and basis; a label with only one value may be left out."""

    def __init__(
        self, table: Table, form: Form | None, names: Collection[str], bases: Sequence[str]
    ) -> None:
        valuation = _numbers(table, "valuation")
        labels: list[Any] = [
            _labels(table, "triangle", names),
            valuation,
            _labels(table, "basis", bases),
        ]
        case, cases = pd.MultiIndex.from_arrays(labels).factorize()
        self.cases = pd.Index(cases)
        first = np.unique(case, return_index=True)[1]
        levels = _levels(table)
        self.form = form or _form(table, bool(levels))
        if self.form == "draws":
            self.values = _numbers(table, "cdr")[np.argsort(case, kind="stable")]
            self.counts = np.bincount(case)
            self.starts = np.cumsum(self.counts) - self.counts
            few = self.counts[case] < MIN_DRAWS
            _refuse(table, few, f"this case has fewer than {MIN_DRAWS} draws. Give one row a draw")
            low, high = (f.reduceat(self.values, self.starts) for f in (np.minimum, np.maximum))
            _refuse(table, (low == high)[case], "every draw of this case is the same")
            self.batch = max(1_000_000 // int(self.counts.max()), 1)
        elif self.form == "quantiles" and table.find("level"):
            level = _numbers(table, "level")
            _refuse(table, (level <= 0) | (level >= 1), "write the level as 0.995 or as 99.5%")
            self.levels, column = np.unique(level, return_inverse=True)
            _refuse_repeats(table, case * len(self.levels) + column)
            self.values = np.full((len(first), len(self.levels)), np.nan)
            self.values[case, column] = _numbers(table, "cdr")
        else:
            _refuse_repeats(table, case)
            self.levels = np.array(sorted(levels))
            columns = ["mean", "sd"] if self.form == "normal" else [levels[x] for x in self.levels]
            self.values = np.array([_numbers(table, name) for name in columns]).T
        if self.form == "normal":
            _refuse(table, self.values[:, 1] <= 0, "the sd must be positive")
        if self.form == "quantiles":
            if len(self.levels) < 2:
                raise InputError(f"{table.source}: give two or more quantiles, such as q50, q99.5.")
            steps = np.diff(self.values)
            rising = (steps.min(axis=1) >= 0) & (steps.max(axis=1) > 0)
            remedy = "give every level, rising with it: a positive CDR is adverse"
            _refuse(table, ~rising[case], f"these quantiles do not rise; {remedy}")
            self.batch = 100

    def _rows(self, opening: Opening) -> Ints:
        same = np.full(len(opening), float(opening.valuation)), np.full(len(opening), opening.basis)
        return self.cases.get_indexer(pd.MultiIndex.from_arrays([opening.names, *same]))

    def decline(self, opening: Opening) -> Declined:
        return Declined("the external file has no forecast for it", self._rows(opening) < 0)

    def forecast(self, opening: Opening) -> Distribution:
        rows = self._rows(opening)
        if self.form == "normal":
            return Normal(*self.values[rows].T)
        if self.form == "quantiles":
            return Quantiles(self.levels, self.values[rows])
        draw = np.arange(self.counts[rows].max())
        draws = self.values.take(self.starts[rows, None] + draw, mode="clip")
        return Draws(np.where(draw < self.counts[rows, None], draws, np.nan))


def _form(table: Table, quantile_columns: bool) -> Form:
    found: dict[Form, object] = {
        "normal": table.find("sd"),
        "quantiles": quantile_columns or table.find("level"),
        "draws": table.find("cdr") and not table.find("level"),
    }
    forms = [form for form, present in found.items() if present]
    if len(forms) > 1:
        raise InputError(
            f"{table.source}: the forecasts can be read as {' or as '.join(forms)}. "
            "Choose with --external-form (external_form in a config)."
        )
    if not forms:
        raise InputError(
            f"{table.source}: no forecasts found. Give columns mean and sd; or quantiles, such as "
            "q50 and q99.5; or a column cdr with one row a simulated draw."
        )
    return forms[0]


def _levels(table: Table) -> dict[float, str]:
    """Headers such as q99.5, p75 or 90%; q995 is 99.5%, and q0.995 too if all are below 1."""
    found = (re.fullmatch(r"[qp]?[ _]?(\d+(?:[.,]\d+)?) ?%?", c.lower()) for c in table.columns)
    numbers = {
        c: float(m[1].replace(",", ".")) for c, m in zip(table.columns, found, strict=True) if m
    }
    unit = 1 if all(x < 1 for x in numbers.values()) else 100
    levels = {x / (1000 if x > 100 else unit): name for name, x in numbers.items()}
    return {level: name for level, name in levels.items() if 0 < level < 1}


def _labels(table: Table, column: str, known: Collection[str]) -> "pd.Categorical[str]":
    if len(known) == 1 and not table.find(column):
        return pd.Categorical(list(known) * len(table))
    codes, given = pd.factorize(table.texts(column))
    spelling = {_plain(name): name for name in known} | {name: name for name in known}
    labels = [spelling.get(text, spelling.get(_plain(text))) for text in given]
    for code, text in enumerate(given):
        # A file may cover bases that this study does not test, but a stray name is a slip.
        if labels[code] is None and text.casefold() not in ("paid", "incurred", "booked"):
            _refuse(table, codes == code, f"no {column} '{text}'. {suggest(text, sorted(known))}")
    return pd.Categorical([a or b for a, b in zip(labels, given, strict=True)]).take(codes)


def _plain(label: str) -> str:
    return " ".join(label.casefold().split())


def _numbers(table: Table, column: str) -> Floats:
    numbers = table.numbers(column)
    _refuse(table, ~np.isfinite(numbers), f"'{column}' is blank. Fill it in or remove the row")
    return numbers


def _refuse_repeats(table: Table, ids: Ints) -> None:
    _refuse(table, pd.Index(ids).duplicated(), "this forecast is given twice. Remove one")


def _refuse(table: Table, rows: Bools, message: str) -> None:
    if rows.any():
        stop = "" if message.endswith(("?", ".")) else "."
        raise InputError(f"{table.place(int(rows.argmax()))}: {message}{stop}")
