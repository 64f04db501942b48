"""How a method's closing ultimates respond to each origin's next cell, found by trying it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cdrtest.arrays import Floats
from cdrtest.reserving.chain_ladder import risk
from cdrtest.reserving.chain_ladder.fit import Fit

CELLS_AT_ONCE = 100_000
"""The most cells of next diagonals that are put to a method in one call."""
STEP = 3**0.5
"""A weight is the slope between this many sds either side of the expected cell. For a method that
is linear in the cell any step gives the same; for others this one gives the line of best fit."""


@dataclass(frozen=True, eq=False)
class Response:
    """To a unit more in the next cell of the origin at each age, shaped (age, triangle)."""

    total: Floats
    own: Floats
    """Of that origin's ultimate alone."""
    variance_by_origin: risk.Variance


def response(fit: Fit, closing_ultimates: Callable[[Floats], Floats]) -> Response:
    """Move each next cell up and down in turn, and see how each closing ultimate moves."""
    expected, cell = risk.expected(fit), risk.next_cell_variance(fit)
    least = 1e-6 * np.abs(fit.latest).max(axis=0) + 1e-100
    # A cell is kept positive, since some methods cannot take any other.
    step = np.maximum(np.minimum(STEP * np.sqrt(cell.total), 0.9 * np.abs(expected)), least)
    total, own, process, estimation = np.zeros((4, *expected.shape))
    moving = np.flatnonzero(fit.developing.any(axis=1))
    at_once = max(CELLS_AT_ONCE // (2 * expected.size), 1) if len(moving) else 1
    for first in range(0, len(moving), at_once):
        ages = moving[first : first + at_once]
        change = np.zeros((len(expected), len(ages), expected.shape[1]))
        change[ages, np.arange(len(ages))] = step[ages]
        diagonals = expected[:, None, None] + np.stack([change, -change], axis=1)
        ultimates = closing_ultimates(diagonals.reshape(len(expected), -1))
        up, down = ultimates.reshape(diagonals.shape).swapaxes(0, 1)
        slope = (up - down) / (2 * step[ages])  # (origin, moved cell, triangle)
        total[ages], own[ages] = slope.sum(axis=0), slope[ages, np.arange(len(ages))]
        process += (slope**2 * cell.process[ages]).sum(axis=1)
        estimation += (slope**2 * cell.estimation[ages]).sum(axis=1)
    return Response(total, own, risk.Variance(process, estimation))
