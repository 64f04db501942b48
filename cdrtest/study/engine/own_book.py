"""The user's own reserves and outcomes, which take the place of triangles in the forecast loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats, Ints
from cdrtest.errors import InputError
from cdrtest.forecasters.opening import EXCLUSION_REASONS, RESERVE_NOT_POSITIVE, Opening
from cdrtest.options.method import Method
from cdrtest.study.engine.books import Years, chosen_years


@dataclass(frozen=True, eq=False)
class OwnOpening:
    """What a forecaster that needs no triangles is handed in place of an `Opening`."""

    basis: str
    valuation: int
    names: pd.Index
    reserve: Floats
    chosen: Ints
    """The positions of these lines in the book."""

    def __len__(self) -> int:
        return len(self.chosen)

    def select(self, lines: Ints) -> "OwnOpening":
        names, reserve, chosen = self.names[lines], self.reserve[lines], self.chosen[lines]
        return replace(self, names=names, reserve=reserve, chosen=chosen)

    def exclusion_reason(self, needs_mack_variance: bool = False) -> Ints:
        return np.where(self.reserve <= 0, EXCLUSION_REASONS.index(RESERVE_NOT_POSITIVE), -1)


@dataclass(frozen=True, eq=False)
class OwnBlock:
    """One valuation and basis. The outcomes stay here, out of the forecaster's sight."""

    opening: Opening
    rows: pd.DataFrame
    start: int = 0

    def movement(self) -> dict[str, Floats]:
        given = ("opening_reserve", "paid_in_year", "closing_reserve", "cdr")
        unknown = ("process_sd", "estimation_sd", "actual_vs_expected", "re_estimation")
        figures = {name: self.rows[name].to_numpy(np.float64) for name in given}
        figures |= dict.fromkeys(
            (*unknown, "beyond_horizon", "expected_drift"), np.full(len(self.rows), np.nan)
        )
        return figures | {"origins": np.zeros(len(self.rows))}

    def risk(self) -> dict[str, Floats]:
        unknown = ("mw_sd", "mack_se", "process_sd", "estimation_sd", "expected_drift")
        figures = dict.fromkeys(unknown, np.full(len(self.rows), np.nan))
        return figures | {"reserve": self.opening.reserve}

    def scorable(self, needs_mack_variance: bool) -> tuple[Opening, Floats]:
        cdr = self.rows["cdr"].to_numpy(np.float64)
        kept = np.flatnonzero((self.opening.reserve > 0) & ~np.isnan(cdr))
        return self.opening.select(kept), cdr[kept]


@dataclass(frozen=True, eq=False)
class OwnBook:
    outcomes: pd.DataFrame
    """triangle, valuation, basis, opening_reserve, paid_in_year, closing_reserve and cdr.
    The cdr is blank for a year that has not ended."""
    source: str
    known_keys: pd.DataFrame
    """The keys of any triangles beside these outcomes, by name."""

    @cached_property
    def names(self) -> pd.Index:
        names: pd.Index = pd.Index(self.outcomes["triangle"].unique(), dtype=str)
        return names

    @cached_property
    def keys(self) -> pd.DataFrame:
        return self.known_keys.reindex(self.names).fillna("").reset_index(drop=True)

    @property
    def contents(self) -> str:
        lines = f"{len(self.names):,} {'line' if len(self.names) == 1 else 'lines'}"
        if not self.history:
            return f"forecasts for {lines}"
        return f"the outcomes of {lines}, opening in {self.history[0]} to {self.history[-1]}"

    @cached_property
    def history(self) -> list[int]:
        return sorted(set(self.outcomes.dropna(subset="cdr")["valuation"].tolist()))

    def latest_valuations(self) -> Ints:
        """The last valuation for each line, if its year has not ended, and otherwise 0."""
        last = int(self.outcomes["valuation"].max())
        return np.full(len(self.names), 0 if last in self.history else last)

    def years(self, wanted: Years) -> Sequence[int]:
        if not self.history:
            raise InputError(
                f"{self.source}: there is nothing to judge a forecast by. Give triangles, or your "
                "own outcomes with --outcomes FILE."
            )
        return chosen_years(wanted, self.history, self.history, self.source)

    def blocks(self, valuation: int, wanted: Sequence[str], method: Method) -> Iterator[OwnBlock]:
        year = self.outcomes[self.outcomes["valuation"] == valuation]
        year = year.assign(place=self.names.get_indexer(pd.Index(year["triangle"])))
        for basis, rows in year.sort_values("place").groupby("basis", sort=False):
            chosen, reserve = rows["place"].to_numpy(), rows["opening_reserve"].to_numpy(np.float64)
            opening = OwnOpening(str(basis), valuation, self.names[chosen], reserve, chosen)
            yield OwnBlock(cast(Opening, opening), rows)
