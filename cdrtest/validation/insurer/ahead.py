"""The loading to carry into a year that has not been seen yet."""

import numpy as np
from scipy.special import chdtri, stdtrit

from cdrtest.arrays import Floats, Ints
from cdrtest.validation.insurer.curves import Curves
from cdrtest.validation.insurer.fit import RANGE, USUAL_TAIL, Matching, line_factors, tail_shape
from cdrtest.validation.insurer.total import USUAL_CORRELATION

WIDTH_IN_DOUBT = 1.5
"""Carried until the outcomes rule it out, as they must for a pass."""
FEWEST_FOR_SHAPE = 15
FEWEST_FOR_PASS = 30
"""On real insurers, a pass on fewer outcomes than this foretold nothing of the next year."""


def loadings_ahead(
    curves: Curves, outcome: Floats, line: Ints, insurer_of_line: Ints, year: Ints
) -> tuple[dict[str, Floats], Floats]:
    """Each insurer's shift, width and tail_df, and each line's own factor, from these past cases.

    Lines and insurers are numbered from 0. The estimates are those of the advised loading. Their
    ranges come from Student's t and chi-squared, since a simulation for every company and year of
    a market would take minutes.
    """
    factors = line_factors(curves, outcome, line, insurer_of_line)
    curves, insurer = curves.loaded(0, factors[line]), insurer_of_line[line]
    cases = np.bincount(insurer)
    df = np.maximum(cases - 1, 1)
    _, cell, sizes = np.unique(
        insurer * (year.max() + 1) + year, return_inverse=True, return_counts=True
    )
    # The variance of the mean score under a right model, which the scores about that mean lack.
    noise = np.bincount(insurer, 1 + USUAL_CORRELATION * (sizes[cell] - 1)) / cases**2
    shift, width = Matching(curves, outcome, insurer).match(0 * noise, np.sqrt(1 - noise))
    width = np.where(cases > 1, width, 1)

    adverse = shift > stdtrit(df, RANGE[1]) * width * np.sqrt(noise)
    low, high = (width * np.sqrt(df / chdtri(df, level)) for level in RANGE)
    passes = (cases >= FEWEST_FOR_PASS) & ~adverse & (low <= 1) & (high < WIDTH_IN_DOUBT)
    # Next year's error includes that of the two estimates.
    ahead = np.maximum(width * np.sqrt(1 + 2 / cases), np.minimum(high, WIDTH_IN_DOUBT))

    tail_df = np.full(len(cases), USUAL_TAIL)
    for k in np.flatnonzero(cases >= FEWEST_FOR_SHAPE):
        own = insurer == k
        tail = tail_shape(curves[own], outcome[own], shift[k], width[k])
        tail_df[k] = tail.seen if passes[k] else tail.cautious
    shift, width = np.where(adverse, shift, 0), np.where(passes, 1, ahead.clip(1))
    return {"shift": shift, "width": width, "tail_df": tail_df}, factors
