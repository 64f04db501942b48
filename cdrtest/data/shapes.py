"""What amounts show of themselves, whatever they are called."""

from typing import NamedTuple

import numpy as np

from cdrtest.arrays import Floats


class Trend(NamedTuple):
    """How amounts move from one age to the next."""

    steps: int
    rises: int
    falls: int
    falling: bool
    """They fall as increments or reserves would."""


def trend(values: Floats, measure: str | None = "paid") -> Trend:
    """`values` are shaped (origin, age, triangle). Of very many triangles, a spread is judged."""
    sample = values[:, :, :: values.shape[2] // 2000 + 1]
    sample = np.where(np.isfinite(sample) & ((sample != 0) | ~np.signbit(sample)), sample, np.nan)
    if (sample < 0).sum() > (sample > 0).sum():  # booked as negatives
        sample = -sample
    before, after = sample[:, :-1], sample[:, 1:]
    links = (before > 0) & ~np.isnan(after)
    drops = links & (after < before * (0.95 if measure == "paid" else 0.75))
    steps, falls, each = int(links.sum()), int(drops.sum()), links.sum(axis=(0, 1))
    # A column is stated in one way throughout, so a few odd triangles do not make it increments.
    most = 2 * (drops.sum(axis=(0, 1)) > each / 4).sum() >= np.count_nonzero(each)
    rises = int((links & (after > before)).sum())
    return Trend(steps, rises, falls, bool(falls >= 2 and falls > steps / 4 and most))
