"""The total of several lines in one year, joined by a normal copula or by joint simulations."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from cdrtest.arrays import Floats
from cdrtest.validation.insurer.curves import Curves

USUAL_CORRELATION = 0.25
"""Between lines, where nothing else is stated. It is the least in Annex IV."""
FEWEST_FOR_SPLIT = 250


@lru_cache(8)
def even_scores(count: int) -> Floats:
    """The normal scores of the ranks of so many draws."""
    return ndtri((np.arange(count) + 0.5) / count)


class Joint(ABC):
    """How one year's lines move together."""

    @property
    @abstractmethod
    def scores(self) -> Floats:
        """Equally likely normal scores, shaped (line, draw)."""

    @property
    @abstractmethod
    def correlation(self) -> Floats:
        """Between the lines' normal scores."""

    @abstractmethod
    def years(self, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """The scores of the lines, shaped (line, year), and of the total, in random years."""

    @abstractmethod
    def widened(self, factors: Floats) -> "Joint":
        """With each line's spread multiplied by its factor."""


@dataclass(frozen=True, eq=False)
class Copula(Joint):
    """A normal copula."""

    matrix: Floats
    sd: Floats
    """Each line's part in the total's sd."""
    draws: int
    seed: int

    @property
    def correlation(self) -> Floats:
        return self.matrix

    @property
    def scores(self) -> Floats:
        """In the direction of the total they are evenly spaced, which cuts its simulation error."""
        root, direction = self._root_and_direction
        normals = _normals(self.seed, len(self.sd), self.draws)
        scores: Floats = root @ normals
        scores += np.outer(root @ direction, even_scores(self.draws) - direction @ normals)
        return scores

    def years(self, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        weights = np.vstack(self._root_and_direction).astype(np.float32)
        scores: Any = weights @ random.standard_normal((len(self.sd), count), np.float32)
        return scores[:-1], scores[-1]

    def widened(self, factors: Floats) -> "Copula":
        return replace(self, sd=self.sd * factors)

    @property
    def _root_and_direction(self) -> tuple[Floats, Floats]:
        """The matrix's square root, and the unit vector of independent normals that sums them."""
        root = _root(self.matrix.tobytes(), len(self.matrix))
        direction = root @ self.sd
        return root, direction / (np.linalg.norm(direction) or 1)


@lru_cache(64)
def _root(matrix: bytes, lines: int) -> Floats:
    """The symmetric root is unique, so the draws are the same on every machine."""
    variances, directions = np.linalg.eigh(np.frombuffer(matrix).reshape(lines, lines))
    root: Floats = (directions * np.sqrt(variances.clip(0))) @ directions.T
    return root


@lru_cache(8)
def _normals(seed: int, lines: int, draws: int) -> Floats:
    """Each draw is followed by its opposite, which steadies the lines' shares of a total."""
    half = np.random.default_rng(seed).standard_normal((lines, (draws + 1) // 2))
    return np.stack([half, -half], axis=2).reshape(lines, -1)[:, :draws]


@dataclass(frozen=True, eq=False)
class Simulations(Joint):
    """A model's own joint simulations."""

    amounts: Floats
    """Shaped (line, simulation), each line with its weight in the total."""

    @cached_property
    def scores(self) -> Floats:
        return np.array([self._ranked(line) for line in self.amounts], np.float32)

    def years(self, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        # A model's simulations may be sorted, or share their random numbers between years.
        held = self.amounts.shape[1]
        chosen = random.choice(held, count, replace=held < count)
        return self.scores.take(chosen, axis=1), self._ranked(self.amounts.sum(axis=0))[chosen]

    @cached_property
    def correlation(self) -> Floats:
        return np.atleast_2d(np.corrcoef(self.scores))

    def widened(self, factors: Floats) -> "Simulations":
        mean = self.amounts.mean(axis=1, keepdims=True)
        return Simulations(mean + (self.amounts - mean) * factors[:, None])

    def _ranked(self, amounts: Floats) -> Floats:
        scores = np.empty(len(amounts))
        scores[np.argsort(amounts, kind="stable")] = even_scores(len(amounts))
        return scores


def normal_total(lines: Curves, correlation: Floats) -> Curves:
    """The total of normal lines that are joined by a normal copula is itself normal."""
    mean, sd = lines.mean.sum(keepdims=True), np.sqrt([lines.sd @ correlation @ lines.sd])
    return Curves(lines.knots, (mean + sd * lines.knots)[None], mean, sd)


def curve_of(draws: Floats, lines: Curves) -> Curves:
    """The distribution of a total from its draws. Its mean is that of its `lines`, summed."""
    scores, ordered, sd = even_scores(len(draws)), np.sort(draws), draws.std()
    beyond = lines.knots - lines.knots.clip(scores[0], scores[-1])
    values = np.interp(lines.knots, scores, ordered) + sd * beyond
    return Curves(lines.knots, values[None], lines.mean.sum(keepdims=True), np.array([sd]))


def shares_of_tail(amounts: Floats, mean: Floats, total: float) -> Floats:
    """The total's 99.5th percentile, split as the lines share the worst 2% of the draws.

    For normal lines that is Euler's split. The few draws at the percentile itself are too noisy.
    """
    draws = amounts.shape[1]
    count = max(draws // 50, min(draws // 5, FEWEST_FOR_SPLIT), 1)
    worst = np.argpartition(amounts.sum(axis=0), -count)[-count:]
    excess = amounts[:, worst].mean(axis=1) - mean
    shares: Floats = mean + excess * (total - mean.sum()) / (excess.sum() or 1)
    return shares


def implied_correlation(sd: Floats, total_sd: float) -> float:
    """The one correlation between all lines that gives the total this sd, from 0 to 1."""
    alone = sd @ sd
    return float(np.clip((total_sd**2 - alone) / ((sd.sum() ** 2 - alone) or 1), 0, 1))


def equal_correlation(lines: int, correlation: float) -> Floats:
    return np.where(np.eye(lines, dtype=bool), 1.0, correlation)
