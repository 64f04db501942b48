"""How often outcomes pass a high percentile, when cases share shocks.

A few calm years show no clustering of rare breaches, although a bad year would bring many at
once. Every case has a percentile, though, so the percentiles show the shared shocks, and a normal
copula says how these would bunch the breaches.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, owens_t

from cdrtest.arrays import Floats, Ints
from cdrtest.validation.counts import Rate
from cdrtest.validation.dependence import Dependence, effective_count


def breach_rate(percentile: Floats, level: float, dependence: Dependence) -> Rate:
    """At the smaller of two effective sizes: that seen in the breaches, and that implied."""
    seen = dependence.mean(percentile > level)
    if dependence.cells is None:
        return Rate(seen.value, 1 - level, seen.effective_n, seen.discounted_n)
    cases = effective_count(dependence.weights)
    _, value, ties = np.unique(percentile, return_inverse=True, return_counts=True)
    ranks = (2 * ties.cumsum() - ties)[value] / cases

    def clustering(codes: Ints) -> tuple[float, float, float]:
        """The group size, the ranks' design effect, and its margin for being estimated."""
        mean = replace(dependence, groups={"": codes}, cells=codes).mean(ranks)
        size = cases / effective_count(np.bincount(codes, dependence.weights))
        return size, cases / mean.effective_n, mean.effective_n / mean.discounted_n

    cell_size, cell_effect, _ = clustering(dependence.cells)
    ways = [clustering(dependence.groups[name]) for name in dependence.allowed_for]

    def implied(with_margin: bool) -> float:
        effect = 1 + _bunching(cell_effect - 1, cell_size - 1, level)
        for size, own, margin in ways:
            added = max(own, cell_effect) * (margin if with_margin else 1) - cell_effect
            effect += _bunching(added, size - cell_size, level)
        return effect

    effect = cases / seen.effective_n
    # Only what clustering adds is estimated; the binomial part is known.
    cautious = 1 + (effect - 1) * seen.effective_n / seen.discounted_n
    return Rate(
        observed=seen.value,
        expected=1 - level,
        effective_n=cases / max(effect, implied(with_margin=False)),
        discounted_n=cases / max(cautious, implied(with_margin=True)),
    )


def _bunching(added_effect: float, neighbours: float, level: float) -> float:
    """What neighbours add to the breaches' design effect, given what they add to the ranks'."""
    if neighbours < 1e-9:
        return 0.0
    shared = min(added_effect / neighbours, 1)
    apart = 2 * owens_t(ndtri(level), np.sqrt((1 - shared) / (1 + shared)))
    return float(neighbours * (1 - apart / (level * (1 - level))))
