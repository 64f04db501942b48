"""How far the forecasts are out, as a shift, a width and a tail, and the least that mends them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from cdrtest.arrays import Floats
from cdrtest.validation.insurer.curves import TAIL, Curves
from cdrtest.validation.insurer.experience import Experience, Year, loaded_scores

RANGE = (0.05, 0.95)
TAILS = (10.0, 6.0, 4.0, 3.0)
"""The degrees of freedom of Student's t from which a heavier tail is chosen."""
WIDEST = 1000.0
LARGEST_SHIFT = 1000.0


@dataclass(frozen=True)
class Loading:
    """A forecast's mean moves by `shift` sds, and the spread about it is `width` times as large."""

    shift: float = 0.0
    width: float = 1.0
    tail_df: float = np.inf
    """Of the Student's t to which a normal forecast is stretched; infinite leaves the shape."""


@dataclass(frozen=True)
class Fit:
    """The shift and width at which the outcomes would look right, with 90% ranges."""

    shift: float
    shift_low: float
    shift_high: float
    width: float
    width_low: float
    width_high: float


def fit(curves: Curves, outcome: Floats, null_mean: Floats, null_sd: Floats) -> Fit:
    """Load the forecasts until the scores have the mean and sd that a right model's have.

    `null_mean` and `null_sd` are simulated values of those two for a right model. The ends of a
    range are the loadings at which the scores match their 5th and 95th percentiles.
    """
    if len(outcome) < 2 or np.ptp(curves.score_of(outcome)) == 0:
        return Fit(
            float(np.mean((outcome - curves.mean) / curves.sd)), -np.inf, np.inf, 1, 0, np.inf
        )

    def shift_for(mean: float, width: float) -> float:
        def excess(x: float) -> float:
            return float(loaded_scores(curves, outcome, np.sinh(x), width).mean()) - mean

        return float(np.sinh(_falls_to_zero(excess, np.arcsinh(LARGEST_SHIFT))))

    def width_for(sd: float, shift: float) -> float:
        def excess(x: float) -> float:
            return float(loaded_scores(curves, outcome, shift, np.exp(x)).std()) - sd

        return float(np.exp(_falls_to_zero(excess, np.log(WIDEST))))

    low, middle, high = np.quantile(null_sd, [RANGE[0], 0.5, RANGE[1]])
    shift = float(np.median((outcome - curves.quantile(0.5)) / curves.sd))
    for _ in range(2):
        width = width_for(middle, shift)
        shift = shift_for(0, width)
    width = width_for(middle, shift)
    # As in Student's t, the mean is measured against the sd of its own sample.
    margin = float(
        np.quantile(np.abs(null_mean) / null_sd.clip(1e-9), RANGE[1] - RANGE[0]) * middle
    )
    shifts = shift_for(margin, width), shift_for(-margin, width)
    return Fit(shift, *shifts, width, width_for(high, shift), width_for(low, shift))


def tail_df(curves: Curves, outcome: Floats, fitted: Fit) -> float:
    """The likeliest of `TAILS`, if it beats the forecasts' own shape at the 5% level."""
    scores = curves.score_of(curves.unload(outcome, fitted.shift, fitted.width))
    squares = (scores - np.median(scores)) ** 2
    if np.count_nonzero(squares) <= len(squares) / 2:
        return np.inf
    df, scale = np.array(TAILS)[:, None], np.full((len(TAILS), 1), squares.mean())
    for _ in range(40):  # the EM algorithm for the squared scale
        scale = ((df + 1) * squares / (df + squares / scale)).mean(axis=1, keepdims=True)
    constant = betaln(0.5, df / 2) + np.log(df * scale) / 2
    heavy = -(constant + (df + 1) / 2 * np.log1p(squares / scale / df)).sum(axis=1)
    normal = -len(scores) / 2 * (np.log(2 * np.pi * scores.var()) + 1)
    return TAILS[heavy.argmax()] if 2 * (heavy.max() - normal) > 2.71 else np.inf


def least_loading(
    experience: Experience,
    fitted: Fit,
    df: float,
    no_fault: Callable[[Floats, Floats], bool],
    width_limit: float,
) -> Loading:
    """The loading with the lowest total 99.5th percentile at whose scores there is `no_fault`.

    It is also wide enough to rule out `width_limit`, or else as wide as the estimate. It has a
    shift only if the shift's range leaves out zero, and it lowers no 99.5th percentile.
    """
    heavier = experience.with_tail(df)
    before, last = experience.curves, heavier.years[-1]
    shifts = [0.0]
    if fitted.shift_low > 0 or fitted.shift_high < 0:
        shifts += [round(fitted.shift * share, 2) for share in (0.25, 0.5, 0.75, 1)]

    def width_for(shift: float) -> float:
        def passes(hundredths: int) -> bool:
            return no_fault(*heavier.scores_if(shift, hundredths / 100))

        least = max(
            1,
            min(fitted.width_high / width_limit + 1e-9, fitted.width),
            no_release(before, heavier.curves, shift),
            no_release(experience.totals, heavier.totals, shift),
        )
        return _first(passes, int(np.ceil(100 * least - 1e-9)), int(100 * WIDEST)) / 100

    loadings = [Loading(shift, width_for(shift), df) for shift in shifts]
    return min(loadings, key=lambda loading: total_tail(last, loading))


def total_tail(year: Year, loading: Loading) -> float:
    """The 99.5th percentile of the year's total, once its lines are loaded."""
    total = year.with_tail(loading.tail_df).loaded_total(loading.shift, loading.width)
    return float(total.quantile(TAIL)[0])


def no_release(before: Curves, after: Curves, shift: float) -> float:
    """The width at which a favourable shift leaves every 99.5th percentile at least as high."""
    needed = before.quantile(TAIL) - after.mean - shift * after.sd
    room = after.quantile(TAIL) - after.mean
    return float(np.max(needed[room > 0] / room[room > 0], initial=1))


def _first(passes: Callable[[int], bool], low: int, high: int) -> int:
    """The least whole number from `low` to `high` that passes, if all greater ones do."""
    while low < high:
        middle = int(np.sqrt(low * high))
        low, high = (low, middle) if passes(middle) else (middle + 1, high)
    return low


def _falls_to_zero(excess: Callable[[float], float], limit: float) -> float:
    """Where a falling function crosses zero between ±`limit`, by bisection."""
    low, high = -limit, limit
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if excess(middle) > 0 else (low, middle)
    return (low + high) / 2
