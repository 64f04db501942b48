"""Reserves and Mack's standard errors, worked out again by the chainladder package."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats, Ints
from cdrtest.forecasters.opening import Opening
from cdrtest.options.method import Method
from cdrtest.options.settings import Settings
from cdrtest.study.engine.books import Book

AGREEMENT = 1e-6
"""The two agree when they differ by less than this share of the reserve."""
COLUMNS = (
    *("triangle", "valuation", "basis", "reserve", "chainladder_reserve", "mack_se"),
    *("chainladder_mack_se", "reserve_difference", "mack_se_difference", "reason"),
)
BEYOND_IT = (
    "booked ultimates are not projected",
    "named links are left out of the factors",
    "a negative cell, where its weights and variances are undefined",
    "an unknown cell, or an origin or age that is absent",
    "a zero cell, which it stores as missing",
    "a step with no variance, whose logarithm it puts into the log-linear fit",
)


@dataclass(frozen=True, eq=False)
class _Batch:
    """Triangles of one size, shaped (origin, age, triangle), and their rows of the result."""

    cells: Floats
    rows: pd.DataFrame


def crosscheck(books: Sequence[Book], settings: Settings) -> pd.DataFrame:
    """One row a case that can be forecast, at each tested valuation and the latest.

    Differences are shares of the reserve. `reason` says why chainladder cannot do a case; it
    follows from the data alone, never from whether the two agree.
    """
    by_size: dict[int, list[_Batch]] = defaultdict(list)
    rows = []
    for book in books:
        for year in sorted({*book.years(settings.valuations), book.triangles.last_valuation}):
            for block in book.blocks(year, settings.bases, settings.method):
                sound = np.flatnonzero(block.opening.fault < 0)
                for batch in _batches(block.opening.select(sound)) if len(sound) else ():
                    by_size[len(batch.cells)].append(batch)
    for size, batches in by_size.items():
        cases = pd.concat([batch.rows for batch in batches])
        if size:
            cells = np.concatenate([batch.cells for batch in batches], axis=2)
            ultimate, error = _chainladder(cells, cases["horizon"].to_numpy(), settings.method)
            cases["chainladder_reserve"] = ultimate * cases["tail"] - cases["settled"]
            cases["chainladder_mack_se"] = error * cases["tail"]
        rows.append(cases)
    table = pd.concat(rows).reindex(columns=COLUMNS)
    for figure in ("reserve", "mack_se"):
        gap = table[f"chainladder_{figure}"] - table[figure]
        table[f"{figure}_difference"] = gap.abs() / table["reserve"]
    gap = table[["reserve_difference", "mack_se_difference"]].max(axis=1, skipna=False)
    table["disagrees"] = (table["reason"] == "") & ~(gap < AGREEMENT)
    return table.sort_values(["valuation", "basis", "triangle"], ignore_index=True)


def _batches(opening: Opening) -> Iterator[_Batch]:
    """By number of origins. Size 0 holds the cases that chainladder cannot do."""
    cells, origins = opening.cells(opening.measure), opening.fit.origins
    span = cells.diagonal + 1
    square = np.full((span, span, len(opening)), np.nan)
    for j, column in enumerate(cells.columns):
        square[: len(column), j] = column
    origin, age, _ = np.indices(square.shape, sparse=True)
    used = (origin >= span - origins) & (origin + age < span) & (age <= opening.fit.horizon)
    flat = (opening.fit.sigma2 == 0) & (opening.fit.links > 1)
    faults = np.broadcast_arrays(
        opening.basis == "booked",
        opening.left_out is not None and opening.left_out.any(axis=(0, 1)),
        *((used & odd).any(axis=(0, 1)) for odd in (square < 0, np.isnan(square), square == 0)),
        opening.method.sigma_rule == "log_linear" and flat.any(axis=0),
    )
    reason = np.select(faults, BEYOND_IT, "")
    rows = pd.DataFrame(
        {
            "triangle": opening.names,
            "valuation": opening.valuation,
            "basis": opening.basis,
            "reserve": opening.reserve,
            "mack_se": opening.mack_se,
            "reason": reason,
            "tail": opening.tail,
            "horizon": opening.fit.horizon,
            "settled": np.nansum(opening.cells(opening.settled).latest * opening.fit.in_reserve, 0),
        }
    )
    sizes = np.where(reason == "", origins, 0)
    for size in np.unique(sizes):
        yield _Batch(square[span - size :, :size, sizes == size], rows[sizes == size])


def _chainladder(cells: Floats, horizon: Ints, method: Method) -> tuple[Floats, Floats]:
    """Each triangle's total ultimate and Mack's standard error of it."""
    origin, age, triangle = np.nonzero(~np.isnan(cells))
    year = np.datetime64("2001")
    frame = pd.DataFrame(
        {
            "triangle": triangle,
            "origin": (year + origin).astype("datetime64[s]"),
            "valuation": (year + origin + age + 1).astype("datetime64[D]") - 1,
            "amount": cells[origin, age, triangle],
        }
    )
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        import chainladder

        triangles = chainladder.Triangle(
            frame, "origin", "valuation", "amount", "triangle", cumulative=True
        )
        factors = chainladder.Development(
            n_periods=method.window or -1, sigma_interpolation=method.sigma_rule.replace("_", "-")
        )
        mack = chainladder.MackChainladder().fit(factors.fit_transform(triangles))
        ultimate, process, parameter = (
            part.set_backend("numpy").values[:, 0]
            for part in (mack.ultimate_, mack.total_process_risk_, mack.total_parameter_risk_)
        )
    # Where there are more origins than ages, its errors are blank from the horizon on.
    error = np.hypot(process, parameter)[np.arange(len(horizon)), 0, horizon]
    return np.nansum(ultimate, axis=(1, 2)), error
