"""The total of several lines in one year, joined by a normal copula or by joint simulations."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import ndtri

from cdrtest.arrays import Floats
from cdrtest.validation.insurer.curves import TAIL, Curves

USUAL_CORRELATION = 0.25
"""Between lines, where nothing else is stated. It is the least in Annex IV."""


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
    def total_scores(self) -> Floats:
        """The normal score of the total in each draw."""

    @property
    @abstractmethod
    def correlation(self) -> Floats:
        """Between the lines' normal scores."""


@dataclass(frozen=True, eq=False)
class Copula(Joint):
    """A normal copula, drawn so that the total of normal lines has no simulation error."""

    matrix: Floats
    sd: Floats
    """Each line's part in the total's sd."""
    draws: int
    seed: tuple[int, ...]

    @property
    def correlation(self) -> Floats:
        return self.matrix

    @property
    def total_scores(self) -> Floats:
        return _normals(self.seed, len(self.sd), self.draws)[1]

    @cached_property
    def scores(self) -> Floats:
        variances, directions = np.linalg.eigh(self.matrix)
        # The symmetric root is unique, so the draws are the same on every machine.
        root = (directions * np.sqrt(variances.clip(0))) @ directions.T
        normals, stratified = _normals(self.seed, len(self.sd), self.draws)
        towards_total = root @ self.sd
        towards_total /= np.linalg.norm(towards_total) or 1
        # Swap the draws' own component along the total for evenly spaced normal scores.
        swap = np.outer(root @ towards_total, stratified - towards_total @ normals)
        scores: Floats = root @ normals + swap
        return scores


@lru_cache(12)
def _normals(seed: tuple[int, ...], lines: int, draws: int) -> tuple[Floats, Floats]:
    random = np.random.default_rng(seed)
    stratified = random.permutation(even_scores(draws))
    return random.standard_normal((lines, draws)), stratified


@dataclass(frozen=True, eq=False)
class Simulations(Joint):
    """A model's own joint simulations."""

    amounts: Floats
    """Shaped (line, simulation), each line with its weight in the total."""

    @cached_property
    def scores(self) -> Floats:
        return np.array([self._ranked(line) for line in self.amounts], np.float32)

    @cached_property
    def total_scores(self) -> Floats:
        return self._ranked(self.amounts.sum(axis=0))

    @cached_property
    def correlation(self) -> Floats:
        return np.atleast_2d(np.corrcoef(self.scores))

    def _ranked(self, amounts: Floats) -> Floats:
        scores = np.empty(len(amounts))
        scores[np.argsort(amounts, kind="stable")] = even_scores(len(amounts))
        return scores


def curve_of(draws: Floats, lines: Curves) -> Curves:
    """The distribution of a total from its draws. Its mean is that of its `lines`, summed."""
    scores, ordered, sd = even_scores(len(draws)), np.sort(draws), draws.std()
    beyond = lines.knots - lines.knots.clip(scores[0], scores[-1])
    values = np.interp(lines.knots, scores, ordered) + sd * beyond
    return Curves(lines.knots, values[None], lines.mean.sum(keepdims=True), np.array([sd]))


def shares_of_tail(amounts: Floats, mean: Floats, total: float) -> Floats:
    """Euler's split of the total's 99.5th percentile: each line's mean in the draws nearest it."""
    order = np.argsort(amounts.sum(axis=0))
    near = order[int(len(order) * (TAIL - 0.004)) : int(np.ceil(len(order) * (TAIL + 0.004)))]
    excess = amounts[:, near].mean(axis=1) - mean
    shares: Floats = mean + excess * (total - mean.sum()) / (excess.sum() or 1)
    return shares


def implied_correlation(sd: Floats, total_sd: float) -> float:
    """The one correlation between all lines that gives the total this sd, from 0 to 1."""
    alone = sd @ sd
    return float(np.clip((total_sd**2 - alone) / ((sd.sum() ** 2 - alone) or 1), 0, 1))


def equal_correlation(lines: int, correlation: float) -> Floats:
    return np.where(np.eye(lines, dtype=bool), 1.0, correlation)
