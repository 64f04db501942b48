"""The maximum-likelihood fit of Annex XVII, method 1, for many lines at once."""

import numpy as np

from cdrtest.arrays import Floats


def lognormal_sd(x: Floats, y: Floats) -> Floats:
    """The Annex's sigma, from positive amounts shaped (year, line).

    `y` is lognormal with a mean in proportion to `x`, and with the variance
    `sigma² × ((1 - δ) × mean(x) × x + δ × x²)`. The likelihood may peak at both ends of δ,
    so δ is searched on a grid that closes in on its best point.
    """
    lines = np.arange(x.shape[1])
    log_ratio, smallness = np.log(y / x)[:, None], (x.mean(axis=0) / x)[:, None]

    def criterion(delta: Floats, gamma: Floats) -> tuple[Floats, Floats]:
        """The amount to minimise, and the log of sigma."""
        pi = 1 / np.log1p(((1 - delta) * smallness + delta) * np.exp(2 * gamma))
        log_mean = (len(x) / 2 + (pi * log_ratio).sum(axis=0)) / pi.sum(axis=0)
        residual = log_ratio + 1 / (2 * pi) - log_mean
        return (pi * residual**2 - np.log(pi)).sum(axis=0), gamma + log_mean

    def best_gamma(delta: Floats, gamma: Floats, steps: int) -> Floats:
        """Newton's method, with steps of at most 1."""
        h = 1e-3
        for _ in range(steps):
            below, at, above = (criterion(delta, gamma + move)[0] for move in (-h, 0, h))
            slope, curvature = (above - below) / (2 * h), (above - 2 * at + below) / h**2
            gamma = gamma - np.clip(slope / np.maximum(curvature, 1e-6), -1, 1)
        return gamma

    delta = np.linspace(0, 1, 11)[:, None] + np.zeros(len(lines))
    gamma = np.log(np.maximum(log_ratio.std(axis=0), 1e-9)) + np.zeros_like(delta)
    for level in range(7):
        gamma = best_gamma(delta, gamma, 3 if level else 8)
        amount, log_sigma = criterion(delta, gamma)
        best = amount.argmin(axis=0), lines
        around = np.linspace(-0.1, 0.1, 7)[:, None] / 3**level
        delta, gamma = (delta[best] + around).clip(0, 1), gamma[best] + 0 * around
    sigma: Floats = np.exp(log_sigma[best])
    return sigma
