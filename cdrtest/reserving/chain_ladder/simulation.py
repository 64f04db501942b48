"""Simulate one triangle's next diagonal. Draws take the last axis."""

from collections.abc import Callable, Sequence

import numpy as np

from cdrtest.arrays import Bools, Floats
from cdrtest.reserving import sampling
from cdrtest.reserving.chain_ladder.fit import Fit
from cdrtest.reserving.chain_ladder.risk import inverse, moving

NextDiagonal = Callable[[np.random.Generator, int], Floats]


def mack_diagonal(fit: Fit) -> NextDiagonal:
    """Each next cumulative is gamma, with Mack's mean and his process and estimation variance.

    A factor's estimation error reaches only one cell of the next diagonal, so the two errors
    need one draw between them.
    """
    latest = moving(fit)
    mean = latest * fit.factor
    variance = fit.sigma2 * (latest + latest**2 * inverse(fit.volume))

    def draw(rng: np.random.Generator, draws: int) -> Floats:
        cells = np.repeat(mean, draws, axis=1)
        for age in np.flatnonzero(variance):
            m, v = mean[age, 0], variance[age, 0]
            if m > 0:
                np.multiply(sampling.gamma(rng, m * m / v, draws), v / m, out=cells[age])
            else:
                cells[age] = m + v**0.5 * sampling.normal(rng, draws)
        return cells

    return draw


def odp_diagonal(fit: Fit, cells: Floats, usable: Sequence[Bools]) -> NextDiagonal | None:
    """The over-dispersed Poisson residual bootstrap; None where it has nothing to resample.

    `cells` are shaped (origin, age), and `usable` marks each step's links by origin.
    A negative fitted increment is scaled by its size and keeps its sign.
    """
    ages = int(fit.horizon[0]) + 1
    pattern = fit.to_ultimate[:ages, 0]
    if not (pattern > 0).all():
        return None
    actual = cells[:, :ages]
    counted = np.ones(actual.shape, bool)
    for age, links in enumerate(usable[: ages - 1]):  # a link left out by choice gives no residual
        counted[: len(links), age + 1] = links | (actual[: len(links), age] <= 0)
    last = np.where(np.isnan(actual), 0, np.arange(ages)).max(axis=1)
    ultimate = np.nan_to_num(actual[np.arange(len(actual)), last]) * pattern[last]
    fitted = ultimate[:, None] * np.diff(1 / pattern, prepend=0)
    increments = np.diff(actual, prepend=0)
    spread = np.sqrt(np.abs(fitted))
    counted &= ~np.isnan(increments) & (np.abs(fitted) > 1e-12 * np.abs(ultimate[:, None]))
    freedom = counted.sum() - (counted.any(axis=0).sum() + counted.any(axis=1).sum() - 1)
    residuals = (increments - fitted)[counted] / spread[counted]
    latest = moving(fit)
    moves = np.flatnonzero(latest)
    exact = residuals @ residuals <= 1e-24 * np.abs(ultimate).sum()
    if freedom < 1 or exact or not counted[:, moves + 1].any():
        return None
    scale = residuals @ residuals / freedom
    residuals *= np.sqrt(len(residuals) / freedom)
    # Empty origins take no draws, so the batch's wider axes change none.
    written = np.flatnonzero(ultimate)
    rows = [written[written < len(cells) - age] for age in range(ages)]

    def draw(rng: np.random.Generator, draws: int) -> Floats:
        def increments_at(age: int) -> Floats:
            pseudo = sampling.resample(rng, residuals, len(rows[age]), draws)
            pseudo *= spread[rows[age], age, None]
            pseudo += fitted[rows[age], age, None]
            return pseudo

        following = np.repeat(latest, draws, axis=1)
        cumulative = increments_at(0)
        for age in range(ages - 1):
            step = increments_at(age + 1)
            start, links = cumulative[: len(step)], usable[age][rows[age + 1]]
            if latest[age, 0]:
                chosen = slice(None) if links.all() else links
                volume, growth = start[chosen].sum(axis=0), step[chosen].sum(axis=0)
                # Pseudo cells can cancel, and what rounding leaves of them must not divide.
                volume[volume <= 1e-9 * fit.volume[age, 0]] = np.inf
                mean = cumulative[len(rows[age]) - 1] * growth / volume
                size = sampling.gamma(rng, np.abs(mean) / scale, draws) * scale
                following[age] += np.copysign(size, mean)
            start += step
        return following

    return draw
