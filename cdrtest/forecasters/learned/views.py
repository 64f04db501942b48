"""What the rest of the opening data says about next year's CDR, as terms for a regression.

A view is a second opinion in money, by origin: how far another method would move the chain
ladder's ultimate. Terms are views and sizes over a yardstick, so none has a currency unit.
"""

from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats
from cdrtest.forecasters.learned.regression import POOLED, Terms
from cdrtest.forecasters.opening import Opening
from cdrtest.reserving.cells import Cells
from cdrtest.reserving.chain_ladder.reprojection import reproject
from cdrtest.reserving.chain_ladder.risk import inverse, moving

MEASURES = ("paid", "incurred", "booked", "premium")
FADE = 0.6
"""The weight of a diagonal against the next newer one."""
GAP = 0.4
"""Roughly the part of a gap between two ultimates that is at stake in one year."""
FLOOR = 0.05
"""The share of the reserve that enters the yardstick, however smooth the past has been."""


def _next_step(opening: Opening, driver: Cells) -> Floats:
    """The CDR if each origin next moves in proportion to `driver`, as earlier origins did.

    The chain ladder keeps the share of the say that the new origin's volume has in the total.
    """
    fit, own = opening.fit, opening.cells(opening.measure)
    moved, volume = np.zeros_like(fit.latest), np.zeros_like(fit.latest)
    for age, end in enumerate(own.columns[1:]):
        step, base = end - own.columns[age][: len(end)], driver.columns[age][: len(end)]
        usable = (base > 0) & (step == step)
        if opening.left_out is not None:
            usable &= ~opening.left_out[: len(end), age]
        weight = FADE ** (own.diagonal - age - 1 - np.arange(len(end)))
        moved[age], volume[age] = (weight @ np.where(usable, x, 0) for x in (step, base))
    now, latest = np.fmax(driver.latest, 0), moving(fit)
    expected = latest * (fit.factor - 1)
    heard = fit.developing & (driver.latest == driver.latest)
    surprise = (moved * now - expected * volume) * inverse(volume + now) * heard
    return reproject(fit, latest * fit.factor + surprise).cdr


def _case_reserves(opening: Opening) -> Cells:
    paid, incurred = opening.cells("paid"), opening.cells("incurred")
    return Cells(tuple(map(np.subtract, incurred.columns, paid.columns)), paid.diagonal)


def _gap(opening: Opening, ultimate: Floats) -> Floats:
    return _developing(opening, ultimate - opening.fit.ultimate)


def _other_chain_ladder(opening: Opening, measure: str) -> Floats:
    """What still separates the two at the horizon is tail, which the CDR never covers."""
    ultimate = opening.cells(measure).latest * opening.on(measure).fit.to_ultimate[:-1]
    oldest = opening.fit.horizon, np.arange(len(opening))
    theirs, ours = ultimate[oldest], opening.fit.ultimate[oldest]
    level = np.where((theirs > 0) & (ours > 0), theirs * inverse(ours), 1)
    return _gap(opening, ultimate - opening.fit.ultimate * (np.clip(level, 1 / 3, 3) - 1))


def _other_sd(opening: Opening, measure: str) -> Floats:
    return np.sqrt(opening.on(measure).variance_by_step.total)


def _last_year(opening: Opening) -> Floats:
    moved = opening.year_before().outcome(opening.known).by_origin
    cdr: Floats = moved.cdr.sum(axis=0, keepdims=True) / opening.tail
    return np.nan_to_num(cdr)


def _developing(opening: Opening, amounts: Floats) -> Floats:
    return np.nan_to_num(np.where(opening.fit.developing, amounts, 0))


@dataclass(frozen=True)
class View:
    by_origin: Callable[[Opening], Floats]
    needs: tuple[str, ...] = ()
    _: KW_ONLY
    shifts: bool = True
    """Its total, with its sign, may shift the forecast."""
    widens: bool = True
    """Its size, the root of its squares over the origins, may widen the forecast."""
    weight: float = 0.0
    """Its part in the yardstick and in the pooled view."""
    not_on: str = ""


BOTH = ("paid", "incurred")
VIEWS = {
    "projection from case reserves": View(
        lambda o: _next_step(o, _case_reserves(o)), BOTH, widens=False, weight=1
    ),
    "projection from premium": View(
        lambda o: _next_step(o, o.cells("premium")), ("premium",), weight=1
    ),
    **{
        f"gap to the {m} chain ladder": View(
            partial(_other_chain_ladder, measure=m), (m,), weight=GAP, not_on=m
        )
        for m in BOTH
    },
    "gap to the booked ultimate": View(
        lambda o: _gap(o, o.cells("booked").latest), ("booked",), weight=GAP, not_on="booked"
    ),
    "gap to incurred to date, latest origin aside": View(
        lambda o: _gap(o, o.cells("incurred").latest)[1:], ("incurred",), widens=False
    ),
    "last year's CDR": View(_last_year),
    "development expected next year": View(
        lambda o: -reproject(o.fit, moving(o.fit)).cdr, widens=False, not_on="booked"
    ),
    "reserve": View(lambda o: (o.reserve / o.tail)[None]),
    "Merz-Wüthrich sd": View(lambda o: (o.sd / o.tail)[None], shifts=False, weight=1),
    **{
        f"Merz-Wüthrich sd on {m}": View(
            partial(_other_sd, measure=m), (m,), shifts=False, not_on=m
        )
        for m in BOTH
    },
    "case reserves": View(lambda o: _developing(o, _case_reserves(o).latest), BOTH, shifts=False),
    "ultimate": View(lambda o: o.fit.ultimate, shifts=False),
}


def held(opening: Opening) -> pd.DataFrame:
    """Which measures each triangle has on its opening diagonal."""
    table = pd.DataFrame(False, range(len(opening)), list(MEASURES))
    for measure in opening.known:
        table[measure] = np.any(opening.cells(measure).latest > 0, axis=0)
    table[opening.settled] = table[opening.measure] = True
    return table


def signals(opening: Opening) -> pd.DataFrame:
    """One row a triangle: the measures it holds, and each view's total and size in money."""
    columns = {"origins": opening.fit.origins.astype(float)}
    for name, view in _views(opening.basis, opening.known).items():
        by_origin = view.by_origin(opening) * opening.tail
        columns[name] = by_origin.sum(axis=0)
        columns[f"size of {name}"] = np.linalg.norm(by_origin, axis=0)
    return held(opening).join(pd.DataFrame(columns))


def terms(table: pd.DataFrame, basis: str, measures: Collection[str]) -> Terms:
    """The terms that `signals` give when only these measures are used."""
    views = _views(basis, measures)
    total = {name: table[name].to_numpy() for name in views}
    size = {name: table[f"size of {name}"].to_numpy() for name in views}
    parts = [view.weight * size[name] for name, view in views.items()]
    yardstick = np.linalg.norm([*parts, FLOOR * total["reserve"]], axis=0)
    shifts = [name for name, view in views.items() if view.shifts]
    location = {name: np.arcsinh(total[name] / yardstick) for name in shifts}
    pooled = np.sum([views[name].weight * total[name] for name in shifts], axis=0)
    scale = {
        f"size of {name}": np.log1p(size[name] / yardstick)
        for name, view in views.items()
        if view.widens
    }
    return Terms(
        yardstick,
        location | {POOLED: np.arcsinh(pooled / yardstick)},
        scale | {"1 / number of origins": 1 / table["origins"].to_numpy()},
    )


def _views(basis: str, measures: Collection[str]) -> dict[str, View]:
    return {
        name: view
        for name, view in VIEWS.items()
        if view.not_on != basis.removesuffix("_ibnr") and set(view.needs) <= set(measures)
    }
