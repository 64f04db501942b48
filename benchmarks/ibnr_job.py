"""The back-test scripted on ibnr's kernels: python ibnr_job.py CELLS.csv CASES.csv."""

import sys
from functools import cache
from math import erfc

import numpy as np
from ibnr.kernels.cdr import one_year_cdr, rereserve
from ibnr.kernels.grid import grid_from_columns
from ibnr.kernels.mack import fit_mack_grid


@cache
def _layout(shape, diagonal):
    origin, age = np.nonzero(np.add.outer(*map(np.arange, shape)) <= diagonal)
    return origin, age, origin.astype("datetime64[Y]").astype("datetime64[D]"), 12 * (age + 1)


def ibnr_fit(cells, diagonal):
    """Mack's fit of one triangle, shaped (origin, age), up to a diagonal counted from 0."""
    origin, age, starts, months = _layout(cells.shape, diagonal)
    return fit_mack_grid(
        grid_from_columns(
            starts, months, cells[origin, age], dev_grain_months=12, measure="cumulative"
        )
    )


def ibnr_case(cells, diagonal):
    """The ultimate, the one-year sd and the realised CDR, adverse positive."""
    fit = ibnr_fit(cells, diagonal)
    origins = np.arange(diagonal + 1)
    following = cells[origins, np.minimum(diagonal + 1 - origins, cells.shape[1] - 1)]
    cdr = -rereserve(fit, following[None]).sum()
    return fit.ultimate.sum(), one_year_cdr(fit).msep_total ** 0.5, cdr


def main(source, target):
    import pandas as pd

    cells, rows = pd.read_csv(source), []
    first, size = cells.origin.min(), cells.origin.nunique()
    for name, own in cells.groupby("segment"):
        square = np.full((2, size, size), np.nan)
        square[:, own.origin - first, own.valuation - own.origin] = own[["paid", "incurred"]].T
        for at in range(4, size - 1):
            paid = square[0, np.arange(at + 1), at - np.arange(at + 1)].sum()
            for basis, triangle in zip(("paid", "incurred"), square, strict=True):
                ultimate, sd, cdr = ibnr_case(triangle, at)
                limit = 0.1 * (ultimate - paid)
                rows.append((name, first + at, basis, erfc(limit / sd / 2**0.5) / 2, cdr > limit))
    cases = pd.DataFrame(rows, columns=["triangle", "valuation", "basis", "probability", "event"])
    cases.to_csv(target, index=False)
    print(((cases.probability - cases.event) ** 2).groupby(cases.basis).mean())


if __name__ == "__main__":
    main(*sys.argv[1:])
