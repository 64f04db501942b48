"""The least loading at which a model passes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cdrtest.arrays import Floats
from cdrtest.validation.insurer.curves import TAIL, Curves
from cdrtest.validation.insurer.experience import Experience, Year
from cdrtest.validation.insurer.fit import WIDEST, Fit


@dataclass(frozen=True)
class Loading:
    """A forecast's mean moves by `shift` sds, and the spread about it is `width` times as large."""

    shift: float = 0.0
    width: float = 1.0
    tail_df: float = np.inf
    """Of the Student's t to which a normal forecast is stretched; infinite leaves the shape."""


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
