"""Forecast at each valuation, then put the next diagonal back and see what happened."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from cdrtest.errors import InputError
from cdrtest.options.settings import Settings
from cdrtest.study.engine.books import Block, Book
from cdrtest.study.engine.cases import CASE, CASES, ORIGINS
from cdrtest.study.engine.forecasting import Forecasts, Progress, count_reasons, silent
from cdrtest.study.engine.notices import own_model_notices
from cdrtest.study.engine.rows import Rows

if TYPE_CHECKING:
    from cdrtest.display import Display


class Backtest(Forecasts):
    """Past forecasts beside their outcomes. `cases` has them all, and `scores` sums them up."""

    def __init__(self, books: Sequence[Book], settings: Settings, progress: Progress) -> None:
        super().__init__(books, settings, CASES)
        for step in self.books.steps(self.settings, self.books_in_use):
            self._forecast(step, step.block.movement(), progress)
        self.cases: pd.DataFrame = self._table()
        """One row a case, forecaster and threshold."""

    @cached_property
    def exclusions(self) -> pd.DataFrame:
        """Each case that was not scored, with its reason."""
        return self._ledger.frame(self.books.labels)

    @cached_property
    def headline(self) -> pd.DataFrame:
        """The cases at the first threshold."""
        first = self.cases["threshold"] == self.settings.thresholds[0]
        return self.cases[first].reset_index(drop=True)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """QPS, Murphy's terms, skill and breaches: a row a forecaster, threshold and basis."""
        from cdrtest.study.analyses.summary import scores

        return scores(self)

    @property
    def on_own_outcomes(self) -> bool:
        """Is the model under test judged by the user's own outcomes?"""
        return self.books.own_book in self._books_of[self.settings.forecasters[0]]

    @property
    def notices(self) -> list[str]:
        """What a reader must be told before any result."""
        return [*own_model_notices(self), *super().notices]

    def display(self) -> "Display":
        from cdrtest.study.analyses.summary import display

        return display(self)

    def by_origin(self, cases: pd.DataFrame | None = None) -> pd.DataFrame:
        """The CDR of these cases, or of all, by origin and by cause."""
        wanted = (self.cases if cases is None else cases)[list(CASE[:3])].drop_duplicates()
        rows, years = Rows(ORIGINS), set(wanted["valuation"])
        books = [book for book in self.books_in_use if isinstance(book, Book)]
        for step in self.books.steps(self.settings, books):
            opening = step.block.opening
            if not isinstance(step.block, Block) or opening.valuation not in years:
                continue
            moved = opening.outcome(step.block.closing).by_origin
            figures = {"opening_reserve": opening.reserve_by_origin, "cdr": moved.cdr}
            rows.add_origins(step.places, opening, figures | vars(moved))
        return wanted.merge(rows.frame(self.books.labels))

    def rerun(self, method: Mapping[str, Any] | None = None, **changes: Any) -> "Backtest":
        """The model under test alone, at the first threshold, with these settings changed."""
        settings = self.settings
        alone = {
            "forecasters": settings.forecasters[:1],
            "thresholds": settings.thresholds[:1],
            "method": settings.method.model_copy(update=method),
        }
        return run_backtest(self.books, settings.model_copy(update=alone | changes))

    def require_cases(self) -> Self:
        """Itself, or an `InputError` that says why nothing could be scored."""
        if self.books.own:
            own_model_notices(self)  # these stop a test that would be unfair to the user's model
        model = self.settings.forecasters[0]
        if len(self.cases) and (
            len(self.forecasters) == 1 or np.any(self.cases["forecaster"] == model)
        ):
            return self
        reasons = count_reasons(self.exclusions[self.exclusions["forecaster"] == model])
        raise InputError(
            f"{self.books.source}: nothing can be scored by {model} ({reasons}). "
            "See how the data were read with `cdrtest inspect`, or choose other --valuations."
            + "".join(f"\n{notice}" for notice in super().notices)
        )


def run_backtest(
    books: Sequence[Book], settings: Settings, progress: Progress = silent
) -> Backtest:
    return Backtest(books, settings, progress)
