"""One case with every step shown, for a reviewer to follow from the triangle to the result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cdrtest.reserving.chain_ladder import risk
from cdrtest.reserving.chain_ladder.fit import to_ultimate, usable_links
from cdrtest.reserving.chain_ladder.reprojection import closing_factors
from cdrtest.study.engine.books import Book
from cdrtest.study.study import Study


@dataclass(frozen=True, eq=False)
class WorkedCase:
    case: pd.Series
    """Its row of the cases."""
    cells: pd.DataFrame
    """By origin and age, from the first business to the horizon, with the next diagonal."""
    usable: pd.DataFrame
    """The same shape: 1 where the link from that cell is used at the opening valuation."""
    steps: pd.DataFrame
    """One row an age."""
    tail: float
    sd: float
    """Merz and Wüthrich's."""


def worked_case(study: Study) -> WorkedCase | None:
    """The latest valuation's largest projected reserve, unless its cells are withheld."""
    backtest, projected = study.backtest, study.cases[study.cases["basis"] != "booked"]
    if projected.empty or study.config.report.withhold_inputs:
        return None
    case = projected.sort_values(["valuation", "opening_reserve"], kind="stable").iloc[-1]
    settings, year = backtest.settings, int(case["valuation"])
    triangle = next(
        book.triangles.select(book.triangles.names == case["triangle"])
        for book in backtest.books
        if case["triangle"] in book.triangles.names and year in book.years(settings.valuations)
    )
    blocks = Book(triangle).blocks(year, [case["basis"].removesuffix("_ibnr")], settings.method)
    block = next(blocks)
    opening, fit = block.opening, block.opening.fit
    known, closing = opening.cells(opening.measure), block.closing[opening.measure]
    shape = known.diagonal + 1, int(fit.horizon[0]) + 1
    cells, usable = np.full(shape, np.nan), np.zeros(shape)
    for age, column in enumerate(closing.columns[: shape[1]]):
        cells[: len(column), age] = column[: shape[0], 0]
    links = usable_links(known, settings.method.window, opening.left_out)
    for age, (*_, mask) in zip(range(shape[1] - 1), links, strict=False):
        usable[: len(mask), age] = mask[:, 0]

    moving = risk.moving(fit)
    following = np.where(fit.developing, opening.following(block.closing, opening.measure), 0)
    closing_factor = closing_factors(fit, following - moving * fit.factor)
    steps = {
        "links": fit.links,
        "volume": fit.volume,
        "factor": fit.factor,
        "sigma2": fit.sigma2,
        "to_ultimate": fit.to_ultimate,
        "latest": fit.latest,
        "ultimate": fit.ultimate * opening.tail,
        "settled": np.where(fit.in_reserve, opening.cells(opening.settled).latest, 0),
        "younger": risk.projected_younger(moving, fit.factor),
        "variance": opening.variance_by_step.total * opening.tail**2,
        "following": following,
        "closing_factor": closing_factor,
        "closing_to_ultimate": to_ultimate(closing_factor),
        "cdr": opening.outcome(block.closing).by_origin.cdr,
    }
    origins, ages = triangle.first_origin + np.arange(shape[0]), 1 + np.arange(shape[1])
    first = shape[0] - int(fit.origins[0])
    return WorkedCase(
        case,
        pd.DataFrame(cells, origins, ages).iloc[first:],
        pd.DataFrame(usable, origins, ages).iloc[first:],
        pd.DataFrame({name: step[: len(ages), 0] for name, step in steps.items()}, ages),
        float(opening.tail[0]),
        float(opening.sd[0]),
    )
