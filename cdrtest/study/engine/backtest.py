"""Forecast at each valuation, then put the next diagonal back and see what happened."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats, Ints
from cdrtest.data import load
from cdrtest.errors import InputError
from cdrtest.forecasters.opening import ZERO_VARIANCE, Opening
from cdrtest.forecasters.protocol import Forecaster, Learner
from cdrtest.options.settings import Settings, settings_from
from cdrtest.study.engine.books import Block, Book, check_links
from cdrtest.study.engine.forecasting import LEVELS, admit, describe, distributions, exceedance
from cdrtest.study.engine.rows import Labels, Rows
from cdrtest.study.roster import set_up

Progress = Callable[[str], None]
CASE = ("triangle", "valuation", "basis", "forecaster")
CASE_COLUMNS = (
    *CASE,
    *("opening_reserve", "paid_in_year", "closing_reserve", "cdr", "mean", "sd", "probability"),
    *("event", "percentile", "threshold", "threshold_amount", *LEVELS, "crps", "origins"),
    *("process_sd", "estimation_sd", "actual_vs_expected", "re_estimation", "beyond_horizon"),
    *("probability_error", "sd_error", "q995_error"),
)
EXCLUSION_COLUMNS = (*CASE, "reason", "opening_reserve", "cdr")
ORIGIN_COLUMNS = (
    *("triangle", "valuation", "basis", "origin", "opening_reserve", "cdr"),
    *("actual_vs_expected", "re_estimation"),
)
NO_NEXT_DIAGONAL = "no next diagonal"


@dataclass(frozen=True, eq=False)
class Backtest:
    books: Sequence[Book]
    settings: Settings
    forecasters: Mapping[str, Forecaster]
    """As they stand after the last valuation."""
    cases: pd.DataFrame
    """One row a case, forecaster and threshold."""
    _ledger: Rows
    _labels: Labels

    @cached_property
    def exclusions(self) -> pd.DataFrame:
        """Each case that was not scored. `cdr` is given where the reason is zero variance."""
        return self._ledger.frame(self._labels)

    @cached_property
    def headline(self) -> pd.DataFrame:
        """The cases at the first threshold."""
        first = self.cases["threshold"] == self.settings.thresholds[0]
        return self.cases[first].reset_index(drop=True)

    @property
    def keys(self) -> list[str]:
        """The key columns of `cases` and `exclusions`."""
        return list(self._labels.columns)[1:]

    def by_origin(self, cases: pd.DataFrame | None = None) -> pd.DataFrame:
        """The CDR of these cases, or of all, by origin and by cause."""
        wanted = (self.cases if cases is None else cases)[list(CASE[:3])].drop_duplicates()
        rows, years = Rows(ORIGIN_COLUMNS, ["basis"]), set(wanted["valuation"])
        for first, block in _blocks(self.books, self.settings, self._labels):
            opening = block.opening
            if opening.valuation not in years:
                continue
            moved = opening.outcome(block.closing).by_origin
            figures = {
                "opening_reserve": opening.reserve_by_origin,
                "cdr": moved.cdr,
                **vars(moved),
            }
            for age in reversed(range(len(moved.cdr))):
                held = np.flatnonzero(opening.fit.in_reserve[age])
                values = {name: figure[age, held] for name, figure in figures.items()}
                labels = {"origin": opening.valuation - age, **_labels_of(opening)}
                rows.add(None, first + opening.chosen[held], values | labels)
        return wanted.merge(rows.frame(self._labels))

    def require_cases(self) -> "Backtest":
        """Itself, or an `InputError` that says why nothing could be scored."""
        model = self.settings.forecasters[0]
        if len(self.cases) and (
            len(self.forecasters) == 1 or model in set(self.cases["forecaster"])
        ):
            return self
        reasons = count_reasons(self.exclusions[self.exclusions["forecaster"] == model])
        raise InputError(
            f"{', '.join(book.source for book in self.books)}: nothing can be scored by {model} "
            f"({reasons}). "
            "See how the data were read with `cdrtest inspect`, or choose other --valuations."
        )


def count_reasons(ledger: pd.DataFrame) -> str:
    return "; ".join(f"{why}: {count}" for why, count in ledger["reason"].value_counts().items())


def backtest(triangles: Any, **options: Any) -> Backtest:
    """Back-test anything that `load` takes. Options are the fields of `Settings` and `Method`."""
    return run_backtest([Book(load(triangles))], settings_from(options)).require_cases()


def run_backtest(
    books: Sequence[Book], settings: Settings, progress: Progress = lambda _: None
) -> Backtest:
    check_links(books, settings.method)
    forecasters = set_up(settings, books)
    teacher = Teacher(books, settings, list(forecasters.values()))
    labels = Labels(books, (*CASE_COLUMNS, *EXCLUSION_COLUMNS, *ORIGIN_COLUMNS))
    cases = Rows(CASE_COLUMNS, ["basis", "forecaster"])
    ledger = Rows(EXCLUSION_COLUMNS, ["basis", "forecaster", "reason"])
    for first, block in _blocks(books, settings, labels):
        teacher.teach_before(block.opening.valuation)
        facts = _facts(block)
        for name, forecaster in forecasters.items():
            progress(f"Valuation {block.opening.valuation}, {block.opening.basis}, {name}")
            for positions, values in _judge(forecaster, block.opening, facts, settings):
                values |= {"forecaster": name, **_labels_of(block.opening)}
                group = (values["valuation"], values["basis"], name, values.get("threshold"))
                rows = ledger if "reason" in values else cases
                rows.add(group, first + block.opening.chosen[positions], values)
    return Backtest(books, settings, forecasters, cases.frame(labels), ledger, labels)


class Teacher:
    """Shows the learners every outcome that is known by a valuation, and no other."""

    def __init__(self, books: Sequence[Book], settings: Settings, all: list[Forecaster]) -> None:
        self.settings = settings
        self.learners = [each for each in all if isinstance(each, Learner)]
        lessons = [(year, book) for book in books for year in book.history if self.learners]
        self.lessons = sorted(lessons, key=lambda lesson: lesson[0])

    def teach_before(self, valuation: int) -> None:
        while self.lessons and self.lessons[0][0] < valuation:
            year, book = self.lessons.pop(0)
            for block in book.blocks(year, self.settings.bases, self.settings.method):
                opening, cdr = block.opening.judged(block.closing)
                for learner in self.learners if len(opening) else ():
                    learner.observe(opening, cdr)


def _blocks(
    books: Sequence[Book], settings: Settings, labels: Labels
) -> Iterator[tuple[int, Block]]:
    """In order of valuation, each with the place of its first triangle in the study."""
    years = [(year, k) for k, book in enumerate(books) for year in book.years(settings.valuations)]
    for year, k in sorted(years):
        for block in books[k].blocks(year, settings.bases, settings.method):
            yield labels.starts[k] + block.start, block


def _labels_of(opening: Opening) -> dict[str, Any]:
    return {"valuation": opening.valuation, "basis": opening.basis}


def _judge(
    forecaster: Forecaster, opening: Opening, facts: dict[str, Floats], settings: Settings
) -> Iterator[tuple[Ints, dict[str, Any]]]:
    """Rows of the ledger, which have a reason, and rows of cases."""
    admitted, refusals = admit(forecaster, opening)
    base = opening.reserve
    if settings.threshold_on == "incurred":
        held = {"paid", "incurred"} <= opening.known.keys()
        base = opening.on("incurred").reserve if held else np.zeros_like(base)
    for reason, fails in (
        ("incurred reserve not positive", ~(base > 0)),
        (NO_NEXT_DIAGONAL, np.isnan(facts["cdr"])),
    ):
        if fails.any():
            refusals.append((reason, admitted[fails[admitted]]))
            admitted = admitted[~fails[admitted]]
    for reason, refused in refusals:
        cdr = facts["cdr"][refused] if reason == ZERO_VARIANCE else np.nan
        yield refused, {"reason": reason, "opening_reserve": opening.reserve[refused], "cdr": cdr}

    for batch, distribution in distributions(forecaster, opening, admitted):
        case = facts if len(batch) == len(opening) else {k: v[batch] for k, v in facts.items()}
        cdr = case["cdr"]
        case = case | describe(distribution)
        case |= {"percentile": distribution.cdf(cdr), "crps": distribution.crps(cdr)}
        for threshold in settings.thresholds:
            limit = threshold * base[batch]
            event = {"threshold": threshold, "threshold_amount": limit, "event": cdr > limit}
            yield batch, case | event | exceedance(distribution, limit)


def _facts(block: Block) -> dict[str, Floats]:
    """The figures of each case that no forecaster changes."""
    opening = block.opening
    outcome = opening.outcome(block.closing)
    paid = opening.following(block.closing, opening.settled) - opening.cells(opening.settled).latest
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
    }
