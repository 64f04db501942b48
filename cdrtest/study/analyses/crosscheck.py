"""Reserves and Mack's standard errors, worked out again by the chainladder package."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats
from cdrtest.forecasters.opening import Opening
from cdrtest.options.method import Method
from cdrtest.options.settings import Settings
from cdrtest.reserving.methods.estimator import as_triangle, quiet_chainladder
from cdrtest.reserving.replay import Replay
from cdrtest.reserving.tails import CURVES
from cdrtest.study.engine.books import Book

AGREEMENT = 1e-6
"""The two agree when they differ by less than this share of the reserve."""
MOST_CELLS = 1_500_000
MOST_VALUATIONS = 20
"""Of a larger study, a sample is checked."""
CELLS_AT_ONCE = 200_000
COLUMNS = (
    *("triangle", "valuation", "basis", "reserve", "chainladder_reserve", "mack_se"),
    *("chainladder_mack_se", "reserve_difference", "mack_se_difference", "reason"),
)
IN_CHAINLADDER = ("chain_ladder", "bornhuetter_ferguson", "cape_cod")


@dataclass(frozen=True, eq=False)
class _Batch:
    """Triangles of one shape and one method, and their rows of the result."""

    method: Method
    cells: Floats
    """Shaped (origin, age, triangle)."""
    prior: Floats
    """Premium, times the loss ratio if the user gives one. By origin, youngest first."""
    rows: pd.DataFrame


def crosscheck(books: Sequence[Book], settings: Settings) -> pd.DataFrame:
    """One row a case that can be forecast, at each tested valuation and the latest.

    Differences are shares of the reserve. `reason` says why chainladder cannot do a case; it
    follows from the data and the method alone, never from whether the two agree.
    """
    alike: dict[tuple[object, ...], list[_Batch]] = defaultdict(list)
    rows = []
    for book, years in _sample(books, settings):
        for year in years:
            for block in book.blocks(year, settings.bases, settings.method):
                sound = block.opening.select(np.flatnonzero(block.opening.exclusion_reason() < 0))
                for batch in _batches(sound) if len(sound) else ():
                    if batch.cells.size:
                        alike[batch.cells.shape[:2], _choices(batch.method)].append(batch)
                    else:
                        rows.append(batch.rows)
    rows += [part for batches in alike.values() for part in _recomputed(batches)]
    table = pd.concat(rows or [pd.DataFrame(columns=COLUMNS)]).reindex(columns=COLUMNS)
    for figure in ("reserve", "mack_se"):
        gap = table[f"chainladder_{figure}"] - table[figure]
        table[f"{figure}_difference"] = gap.abs() / table["reserve"]
    gap = table[["reserve_difference", "mack_se_difference"]].max(axis=1, skipna=False)
    table["disagrees"] = (table["reason"] == "") & ~(gap < AGREEMENT)
    return table.sort_values(["valuation", "basis", "triangle"], ignore_index=True)


def sample_note(books: Sequence[Book], settings: Settings) -> str:
    """Which part of the study `crosscheck` covers. Empty if it covers all."""
    sample = _sample(books, settings)
    triangles = sum(len(book.names) for book, _ in sample), sum(len(book.names) for book in books)
    years = sum(len(some) for _, some in sample), sum(len(_years(b, settings)) for b in books)
    counts = {"triangles": triangles, "valuations": years}
    parts = [f"{n:,} of its {of:,} {noun}" for noun, (n, of) in counts.items() if n < of]
    drawn = f"The study is large, so {' and '.join(parts)} were drawn at random for this check"
    return f"{drawn}, with seed {settings.seed}." if parts else ""


def _years(book: Book, settings: Settings) -> list[int]:
    tested = book.years(settings.valuations) if book.history else ()
    return sorted({*tested, book.triangles.last_valuation})


def _sample(books: Sequence[Book], settings: Settings) -> list[tuple[Book, list[int]]]:
    """Each book, cut down if need be, with its valuations. The latest is always among them."""
    rng, chosen, cells = np.random.default_rng(settings.seed), [], 0
    for book in books:
        *earlier, last = _years(book, settings)
        years = [*sorted(rng.permutation(earlier)[: MOST_VALUATIONS - 1].tolist()), last]
        squares = sum((year + 1 - book.triangles.first_origin) ** 2 for year in years)
        cells += squares * len(book.names) * len(book.bases(settings.bases))
        chosen.append((book, years))
    if cells <= MOST_CELLS:
        return chosen
    sample = []
    for book, years in chosen:
        count = max(len(book.names) * MOST_CELLS // cells, 1)
        drawn = np.sort(rng.permutation(len(book.names))[:count])
        sample.append((replace(book, triangles=book.triangles.select(drawn)), years))
    return sample


def _choices(method: Method) -> tuple[object, ...]:
    """All that sets one run of chainladder apart from another."""
    curve = method.tail if isinstance(method.tail, str) and method.tail in CURVES else None
    selection = method.average, method.last_years, method.drop_high, method.drop_low
    return method.reserving, method.youngest, curve, selection


def _batches(whole: Opening) -> Iterator[_Batch]:
    """A batch with no cells holds the cases that chainladder cannot do."""
    for which, projection in whole.projections:
        opening = whole.select(np.arange(len(whole))[which])
        fit, prior = projection.fit, np.ones_like(projection.fit.latest)
        method = projection.choices if isinstance(projection, Replay) else _plain(whole.method)
        if isinstance(projection, Replay) and projection.method.needs_premium:
            ratio = projection.loss_ratio if projection.method.needs_loss_ratio else 1
            prior = projection.opening.premium * ratio
        square = opening.cells(opening.measure).square()
        reason = _beyond_chainladder(opening, method, square, prior)
        settled = opening.cells(opening.settled).latest
        rows = pd.DataFrame(
            {
                "triangle": opening.names,
                "valuation": opening.valuation,
                "basis": opening.basis,
                "reserve": opening.reserve,
                "mack_se": opening.mack_se,
                "reason": reason,
                "tail": opening.tail,
                "settled": np.where(fit.in_reserve, settled, 0).sum(axis=0),
            }
        )
        shapes = np.array([fit.origins, fit.horizon + 1]) * (reason == "")
        for origins, ages in np.unique(shapes, axis=1).T:
            same = (shapes[0] == origins) & (shapes[1] == ages)
            cells = square[len(square) - origins :, :ages, same]
            yield _Batch(method, cells, prior[:ages, same], rows[same])


def _plain(method: Method) -> Method:
    return Method(sigma_rule=method.sigma_rule, window=method.window)


def _beyond_chainladder(
    opening: Opening, method: Method, square: Floats, prior: Floats
) -> np.ndarray:
    """Why the package cannot do each triangle; empty where it can."""
    fit, span = opening.fit, len(square)
    origin, age = np.arange(span)[:, None, None], np.arange(square.shape[1])[:, None]
    used = (origin >= span - fit.origins) & (origin + age < span) & (age <= fit.horizon)
    flat = ((fit.sigma2 == 0) & (fit.links > 1)).any(axis=0)
    reasons = {
        "booked ultimates are not projected": opening.basis == "booked",
        "the method is an estimator of its own, or one that it lacks": (
            method.reserving not in IN_CHAINLADDER
        ),
        "the factors are your own": method.factors is not None,
        "named links are left out of the factors": (
            opening.left_out is not None and opening.left_out.any(axis=(0, 1))
        ),
        "a negative cell, where its weights and variances are undefined": used & (square < 0),
        "an unknown cell, or an origin or age that is absent": used & np.isnan(square),
        "a zero cell, which it stores as missing": used & (square == 0),
        "a step with no variance, whose logarithm it puts into the log-linear fit": (
            flat & (method.sigma_rule == "log_linear")
        ),
        "an origin with no premium or loss ratio": (fit.in_reserve & ~(prior > 0)).any(axis=0),
        "more origins than ages, of which it cannot select the latest or the extremes": (
            (fit.origins > fit.horizon + 1)
            & bool(method.last_years or method.window or method.drop_high or method.drop_low)
        ),
    }
    holds = [np.any(h, axis=(0, 1)) if np.ndim(h) == 3 else h for h in reasons.values()]
    return np.select(np.broadcast_arrays(*holds), list(reasons), "")


def _recomputed(batches: Sequence[_Batch]) -> Iterator[pd.DataFrame]:
    """The rows with chainladder's figures, a few at a time: it takes much memory."""
    rows = pd.concat([batch.rows for batch in batches])
    cells = np.concatenate([batch.cells for batch in batches], axis=2)
    prior = np.concatenate([batch.prior for batch in batches], axis=1)
    at_once = max(CELLS_AT_ONCE // len(cells) ** 2, 1)
    for start in range(0, len(rows), at_once):
        part = slice(start, start + at_once)
        some, tail = rows.iloc[part], rows["tail"].to_numpy()[part]
        ultimate, error = _chainladder(batches[0].method, cells[..., part], prior[:, part], tail)
        yield some.assign(
            chainladder_reserve=ultimate - some["settled"], chainladder_mack_se=error * tail
        )


def _chainladder(
    method: Method, cells: Floats, prior: Floats, tail: Floats
) -> tuple[Floats, Floats]:
    """Each triangle's total ultimate, and Mack's standard error before the tail."""
    ages = cells.shape[1]
    with quiet_chainladder() as cl:
        triangle = as_triangle({"amount": cells})
        plain = cl.Development(
            n_periods=method.window or -1, sigma_interpolation=method.sigma_rule.replace("_", "-")
        )
        mack = cl.MackChainladder().fit(plain.fit_transform(triangle))
        process, parameter = mack.total_process_risk_.values, mack.total_parameter_risk_.values
        error = np.hypot(process, parameter)[:, 0, 0, ages - 1]
        if method.is_plain:
            return np.nansum(mack.ultimate_.values, axis=(1, 2, 3)) * tail, error

        selected = cl.Development(
            average=method.average,
            n_periods=min(filter(None, (method.last_years, method.window)), default=-1),
            drop_high=method.drop_high or None,
            drop_low=method.drop_low or None,
        ).fit_transform(triangle)
        if isinstance(method.tail, str) and method.tail in CURVES:
            selected = cl.TailCurve(method.tail).fit_transform(selected)
        else:
            selected = cl.TailConstant().fit_transform(selected)
            selected.ldf_.values[:, 0, 0, -1] = tail
        ultimates = cl.Chainladder().fit(selected).ultimate_.values[:, 0, -ages:, 0]
        if method.reserving != "chain_ladder":
            exposure = triangle.latest_diagonal
            exposure.values = prior[::-1].T[:, None, :, None].copy()
            model = cl.CapeCod() if method.reserving == "cape_cod" else cl.BornhuetterFerguson()
            youngest = min(method.youngest or ages, ages)
            found = model.fit(selected, sample_weight=exposure).ultimate_.values
            ultimates[:, -youngest:] = found[:, 0, -youngest:, 0]
        return ultimates.sum(axis=1), error
