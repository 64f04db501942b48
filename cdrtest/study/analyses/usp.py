"""Undertaking-specific parameters for reserve risk: Delegated Regulation 2015/35, Annex XVII."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cdrtest.arrays import Bools, Floats, Ints
from cdrtest.data import TriangleSet
from cdrtest.forecasters.opening import MIN_ORIGINS
from cdrtest.options.segments import Segment, SegmentOptions
from cdrtest.reserving.cells import Cells
from cdrtest.reserving.chain_ladder import risk
from cdrtest.reserving.chain_ladder.fit import fit
from cdrtest.study.analyses.lognormal_fit import lognormal_sd
from cdrtest.study.engine.books import Book
from cdrtest.study.engine.inputs import Books
from cdrtest.study.segments import segments_of

COLUMNS = (
    *("triangle", "segment", "method", "data", "years"),
    *("own_sd", "credibility", "standard_sd", "usp", "barred"),
)
FEWEST_YEARS = 5
IMMATERIAL = 0.05
"""The share of the first accident year that may be unpaid. The Annex gives no figure."""
LONG_TAIL_SEGMENTS = (1, 5, 6)
# For 5, 6, ... years of data.
LONG_TAIL_CREDIBILITY = np.array([34, 43, 51, 59, 67, 74, 81, 87, 92, 96, 100]) / 100
OTHER_CREDIBILITY = np.array([34, 51, 67, 81, 92, 100]) / 100


@dataclass(frozen=True, eq=False)
class Estimate:
    """One method's estimate for each of some lines, before credibility."""

    names: pd.Index
    method: int
    data: str
    years: Ints
    sd: Floats
    conditions: Mapping[str, Bools]
    """The lines that fail each data condition. The first that a line fails is reported."""

    def blended(self, segments: Mapping[str, Segment]) -> pd.DataFrame:
        """A row a line. One with no segment has no credibility, and so no parameter."""
        found = [segments.get(name) for name in self.names.tolist()]
        barred = np.select(list(self.conditions.values()), list(self.conditions), "")
        standard = np.array([segment.reserve_sd if segment else np.nan for segment in found])
        credibility = np.where(
            [segment is not None and segment.number in LONG_TAIL_SEGMENTS for segment in found],
            LONG_TAIL_CREDIBILITY.take(self.years - FEWEST_YEARS, mode="clip"),
            OTHER_CREDIBILITY.take(self.years - FEWEST_YEARS, mode="clip"),
        )
        own, credibility = (np.where(barred == "", x, np.nan) for x in (self.sd, credibility))
        usp = credibility * own + (1 - credibility) * standard
        names = [segment.name if segment else "" for segment in found]
        columns = (self.names, names, self.method, self.data, self.years)
        figures = (own, credibility, standard, usp, barred)
        return pd.DataFrame(dict(zip(COLUMNS, (*columns, *figures), strict=True)))


def specific_parameters(books: Books, settings: SegmentOptions) -> pd.DataFrame:
    """Both methods for each line that has a segment: a row a line and method.

    `usp` is `credibility × own_sd + (1 - credibility) × standard_sd`. It is blank where the
    data fail a condition of the Annex, which `barred` then names.
    """
    segments = segments_of(settings.segments, books.all)
    if not segments:
        return pd.DataFrame(columns=list(COLUMNS))
    estimates, own = [], books.own_book
    if own:
        estimates += [_from_outcomes(rows) for _, rows in own.outcomes.groupby("basis", sort=False)]
    tables = [estimate.blended(segments) for estimate in estimates]
    for book in books:
        booked = _from_booked(book.triangles).blended(segments)
        tables.append(booked[~booked["triangle"].isin(own.names)] if own else booked)
        tables.append(method_2(book).blended(segments))
    if own and len(alone := own.names.difference([n for book in books for n in book.names])):
        tables.append(_without_data(alone, 2, "no paid triangle").blended(segments))
    table = pd.concat(tables, ignore_index=True).query("segment != ''")
    order = np.lexsort((table["method"], pd.factorize(table["triangle"])[0]))
    return table.iloc[order].reset_index(drop=True)


def method_1(names: pd.Index, data: str, opening: Floats, closing: Floats) -> Estimate:
    """From each financial year's opening best estimate, and its payments plus closing one.

    Both are shaped (year, line), with NaN for a year that is not known. The latest unbroken run
    of years is used.
    """
    known = (opening > 0) & ~np.isnan(closing)
    begun = np.logical_or.accumulate(known[::-1])
    run = (begun & np.logical_and.accumulate(known[::-1] | ~begun))[::-1]
    years = run.sum(axis=0)
    too_few, released = years < FEWEST_YEARS, (run & (closing <= 0)).any(axis=0)
    sd = np.full(len(names), np.nan)
    for count in set(years[~too_few & ~released]):
        lines = (years == count) & ~released
        x, y = (a.T[lines][run.T[lines]].reshape(-1, count).T for a in (opening, closing))
        sd[lines] = lognormal_sd(x, y) * np.sqrt((count + 1) / (count - 1))
    conditions = {
        "fewer than five consecutive financial years": too_few,
        "a year's payments and closing best estimate are zero or less": released,
        # As for a dormant reserve. The likelihood then has no maximum.
        "every year ran off in the same proportion": sd < 1e-8,
    }
    return Estimate(names, 1, data, years, sd, conditions)


def _from_outcomes(outcomes: pd.DataFrame) -> Estimate:
    names = pd.Index(outcomes["triangle"].unique().tolist())
    years = range(outcomes["valuation"].min(), outcomes["valuation"].max() + 1)
    opening, cdr = (
        outcomes.pivot(index="valuation", columns="triangle", values=column)
        .reindex(index=years, columns=names)
        .to_numpy(np.float64)
        for column in ("opening_reserve", "cdr")
    )
    basis = outcomes["basis"].iloc[0]
    data = "own outcomes" if basis == "own" else f"own outcomes, {basis}"
    return method_1(names, data, opening, opening + cdr)


def _from_booked(triangles: TriangleSet) -> Estimate:
    """A year counts once the triangle holds five origins, as in a back-test on the booked basis."""
    if not {"paid", "booked"} <= triangles.amounts.keys():
        return _without_data(
            triangles.names, 1, "no own outcomes, and no booked and paid triangles"
        )
    paid, booked = triangles.amounts["paid"], triangles.amounts["booked"]
    opening, closing = [], []
    for diagonal in range(max(triangles.last_valuation - triangles.first_origin, 1)):
        paid_cells, booked_cells = Cells.cut(paid, diagonal), Cells.cut(booked, diagonal)
        next_paid = paid_cells.following(Cells.cut(paid, diagonal + 1))
        next_booked = booked_cells.following(Cells.cut(booked, diagonal + 1))
        followed = ~np.isnan(paid_cells.latest + next_paid)
        reserve = np.where(followed, booked_cells.latest - paid_cells.latest, 0).sum(axis=0)
        opening.append(np.where(paid_cells.extent()[0] >= MIN_ORIGINS, reserve, np.nan))
        closing.append(np.where(followed, next_booked - paid_cells.latest, 0).sum(axis=0))
    return method_1(triangles.names, "booked", np.array(opening), np.array(closing))


def _without_data(names: pd.Index, method: int, reason: str) -> Estimate:
    none = np.zeros(len(names), np.intp)
    return Estimate(names, method, "", none, np.full(len(names), np.nan), {reason: none == 0})


def method_2(book: Book) -> Estimate:
    """Merz and Wüthrich's sd over the reserve, on paid claims with all links and no tail."""
    triangles = book.triangles
    if "paid" not in triangles.amounts:
        return _without_data(triangles.names, 2, "no paid triangle")
    paid, latest = triangles.amounts["paid"], book.latest_valuations()
    written = np.fmax.reduce(np.abs(paid), axis=1) > 0
    first = written.argmax(axis=0)
    in_use = np.logical_or.accumulate(written) & np.logical_or.accumulate(written[::-1])[::-1]
    years, lines = in_use.sum(axis=0), np.arange(len(triangles))
    age = np.arange(1, paid.shape[1] + 1)[:, None]
    ages = (age * ~np.isnan(paid[first, :, lines].T)).max(axis=0)
    needed = in_use[:, None] & (age <= ages) & (triangles.valuations()[..., None] <= latest)

    reserve, variance = np.zeros((2, len(triangles)))
    cells = np.where(needed, paid, np.nan)
    for year in set(latest):
        due = np.flatnonzero(latest == year)
        known = Cells.cut(cells, year - triangles.first_origin).select(due)
        reserve[due], variance[due] = _merz_wuthrich(known)
    conditions = {
        "fewer than five accident years": years < FEWEST_YEARS,
        "fewer than five development years in the first accident year": ages < FEWEST_YEARS,
        "fewer accident years than development years": years < ages,
        "a paid amount is unknown": (needed & np.isnan(paid)).any(axis=(0, 1)),
        "a link starts from zero or less": (cells[:, :-1] <= 0).any((0, 1), where=needed[:, 1:]),
        "a latest paid amount is negative": (cells < 0).any(axis=(0, 1)),
        f"the first accident year is not fully paid, to within {IMMATERIAL:.0%}": (
            _unpaid(triangles, first, ages - 1) > IMMATERIAL
        ),
        "the reserve is not positive": ~(reserve > 0),
    }
    sd = np.sqrt(variance) / np.where(reserve > 0, reserve, np.nan)
    return Estimate(triangles.names, 2, "paid", years, sd, conditions)


def _merz_wuthrich(cells: Cells) -> tuple[Floats, Floats]:
    """The reserve and its one-year variance.

    The Annex extrapolates the last sigma² even where several links could estimate it.
    """
    fitted = fit(cells)
    lines = np.arange(len(fitted.horizon))
    last, one, two = ((fitted.horizon - back).clip(0) for back in (1, 2, 3))
    sigma2 = fitted.sigma2.copy()
    a, b = sigma2[one, lines], sigma2[two, lines]
    sigma2[last, lines] = np.minimum(np.minimum(a, b), a * a * risk.inverse(b))
    fitted = replace(fitted, sigma2=sigma2)
    variance = risk.weights(fitted) ** 2 * risk.next_cell_variance(fitted).total
    return (fitted.ultimate - fitted.latest).sum(axis=0), variance.sum(axis=0)


def _unpaid(triangles: TriangleSet, origin: Ints, age: Ints) -> Floats:
    """The share of an origin still to pay, by its incurred or booked amount.

    With neither, the share that was paid in its last year stands in for it.
    """
    lines, paid = np.arange(len(triangles)), triangles.amounts["paid"]
    now, ultimate = paid[origin, age, lines], np.full(len(triangles), np.nan)
    for measure in {"incurred", "booked"} & triangles.amounts.keys():
        ultimate = np.fmax(ultimate, triangles.amounts[measure][origin, age, lines])
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(
            np.isnan(ultimate), 1 - paid[origin, age - 1, lines] / now, 1 - now / ultimate
        )
