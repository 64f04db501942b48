"""Forecast distributions of any shape, held as their quantiles at a grid of normal scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from cdrtest.arrays import Bools, Floats, Ints

TAIL = 0.995
TAIL_SCORE = float(ndtri(TAIL))
"""A percentile's normal score is the standard normal quantile at it: 2.58 for the 99.5th."""


@dataclass(frozen=True, eq=False)
class Curves:
    """One quantile function a case: straight between the knots, and carried on beyond them."""

    knots: Floats
    """Evenly spaced normal scores."""
    values: Floats
    """Money, shaped (case, knot)."""
    mean: Floats
    sd: Floats
    """The unit of a shift. Always finite: see `of`."""

    @classmethod
    def of(cls, knots: Floats, values: Floats, mean: Floats, sd: Floats) -> Self:
        """Where a very heavy tail rules the sd, that implied by the central 99% stands for it."""
        curves = cls(knots, values, mean, sd)
        implied = (curves.quantile(TAIL) - curves.quantile(1 - TAIL)) / (2 * TAIL_SCORE)
        return replace(curves, sd=np.where((sd > 1.25 * implied) & (implied > 0), implied, sd))

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        fields = ([getattr(part, name) for part in parts] for name in ("values", "mean", "sd"))
        return cls(parts[0].knots, *map(np.concatenate, fields))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Bools | Ints) -> Self:
        return type(self)(self.knots, self.values[rows], self.mean[rows], self.sd[rows])

    def at(self, scores: Floats) -> Floats:
        """The amounts at normal scores shaped (case, any number)."""
        place = (scores - self.knots[0]) / (self.knots[1] - self.knots[0])
        piece = place.astype(np.intp).clip(0, len(self.knots) - 2)
        place -= piece
        piece += np.arange(len(self))[:, None] * len(self.knots)
        amounts: Floats = self.values.take(piece) + self._rises.take(piece) * place
        return amounts

    def quantile(self, level: float) -> Floats:
        return self.at(np.full((len(self), 1), ndtri(level)))[:, 0]

    def score_of(self, amount: Floats) -> Floats:
        """The normal score of one amount a case. One with a chance of its own takes the middle."""
        values, rows, last = self.values, np.arange(len(self)), len(self.knots) - 1
        held = amount.clip(values[:, 0], values[:, -1])
        below = (values < held[:, None]).sum(axis=1)
        up_to = (values <= held[:, None]).sum(axis=1)
        piece = (below - 1).clip(0)
        rise = np.where(up_to > below, 1, self._rises[rows, piece])
        place = np.where(
            up_to > below, (below + up_to - 1) / 2, piece + (held - values[rows, piece]) / rise
        )
        # A set of draws is flat at its ends, so beyond them the score runs on by the sd.
        over, under = amount > held, amount < held
        place = np.where(over, below, np.where(under, up_to - 1, place))
        slope = np.where(over, self._rises[:, last - 1], self._rises[:, 0])
        step = self.knots[1] - self.knots[0]
        slope = np.where(slope > 0, slope / step, self.sd)
        score: Floats = self.knots[0] + step * place + (amount - held) / slope
        return score

    def unload(self, amount: Floats, shift: float | Floats, width: float | Floats) -> Floats:
        """The amount that stands in these forecasts where `amount` stands in the loaded ones."""
        return self.mean + (amount - self.mean - shift * self.sd) / width

    def loaded(self, shift: float | Floats, width: float | Floats) -> Self:
        """With the mean moved by `shift` sds, and the spread about it multiplied by `width`."""
        mean = self.mean + shift * self.sd
        values = mean[:, None] + np.reshape(width, (-1, 1)) * (self.values - self.mean[:, None])
        return type(self)(self.knots, values, mean, self.sd * width)

    def with_tail(self, df: float | Floats) -> Self:
        """Stretched about the median so that a normal becomes Student's t of the same sd."""
        if np.isinf(df).all():
            return self
        stretch = np.array([_stretch(each, tuple(self.knots)) for each in np.atleast_1d(df)])
        median = self.quantile(0.5)[:, None]
        return replace(self, values=median + (self.values - median) * stretch)

    @cached_property
    def _rises(self) -> Floats:
        return np.diff(self.values, append=self.values[:, -1:])


@lru_cache(16)
def _stretch(df: float, knots: tuple[float, ...]) -> Floats:
    scores = np.abs(knots).clip(1e-6)
    if np.isinf(df):
        return np.ones(len(scores))
    stretch: Floats = stdtrit(df, ndtr(scores)) / scores * np.sqrt(1 - 2 / df)
    return stretch
