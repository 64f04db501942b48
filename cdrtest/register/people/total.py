"""The distribution of the total by which independent claims deteriorate."""

import numpy as np

from cdrtest.arrays import Floats, Ints

GRID = 2**18
"""The most steps from no deterioration to that of every claim."""


def total_distribution(claim: Ints, amount: Floats, chance: Floats) -> tuple[float, Floats]:
    """A step, and the chance of each multiple of it.

    Each entry is the chance that a claim, numbered from 0 and in order, stops at an amount.
    Exact where the amounts share a large enough divisor. Otherwise each is split between the
    steps on either side, which keeps the mean.
    """
    starts = np.flatnonzero(np.diff(claim, prepend=-1))
    cents = (amount * 100).round()
    whole = np.allclose(cents, amount * 100, rtol=1e-12, atol=0)
    divisor = np.gcd.reduce(cents.astype(np.int64)) / 100 if whole else 0.0
    step = max(
        divisor, np.maximum.reduceat(amount, starts).sum() / max(GRID, 32 * len(starts)), 1e-12
    )
    below, share = np.divmod((amount / step).round(9), 1)
    sizes = np.maximum.reduceat(below, starts).astype(int) + 2
    first = np.cumsum(sizes) - sizes
    at = first[claim] + below.astype(int)
    flat = np.bincount(np.r_[at, at + 1], np.r_[chance * (1 - share), chance * share], sizes.sum())
    flat[first] += 1 - np.add.reduceat(chance, starts)
    parts = np.split(flat.astype(np.float64), first[1:])
    while len(parts) > 1:
        odd = parts[len(parts) // 2 * 2 :]
        parts = [*map(_convolve, parts[::2], parts[1::2]), *odd]
    return step, np.where(parts[0] > 1e-16, parts[0], 0)


def _convolve(one: Floats, other: Floats) -> Floats:
    if len(one) * len(other) < 100_000:
        return np.convolve(one, other).astype(np.float64, copy=False)
    size = len(one) + len(other) - 1
    padded = 1 << size.bit_length()
    return np.fft.irfft(np.fft.rfft(one, padded) * np.fft.rfft(other, padded))[:size]
