"""The loading to carry into a year that has not been seen yet."""

import numpy as np
from scipy.special import chdtri, stdtrit

from cdrtest.arrays import Floats, Ints
from cdrtest.validation.insurer.curves import Curves
from cdrtest.validation.insurer.fit import RANGE, USUAL_TAIL, Matching, tail_shape
from cdrtest.validation.insurer.total import USUAL_CORRELATION

WIDTH_IN_DOUBT = 1.5
"""Carried until the outcomes rule it out, as they must for a pass."""
FEWEST_FOR_SHAPE = 15


def loadings_ahead(curves: Curves, outcome: Floats, insurer: Ints, year: Ints) -> dict[str, Floats]:
    """The shift, width and tail_df of each insurer, numbered from 0, from these past cases.

    The estimates are those of `fit`, and as in the advised loading a shift counts only if its range
    leaves out zero. The ranges come from Student's t and chi-squared, since a simulation for every
    company and year of a market would take minutes. Nothing is ever released.
    """
    cases = np.bincount(insurer)
    df = np.maximum(cases - 1, 1)
    _, cell, sizes = np.unique(np.stack([insurer, year]), False, True, True, axis=1)
    # The variance of the mean score under a right model, which the scores about that mean lack.
    noise = np.bincount(insurer, 1 + USUAL_CORRELATION * (sizes[cell.ravel()] - 1)) / cases**2
    shift, width = Matching(curves, outcome, insurer).centre(np.sqrt(1 - noise))
    width = np.where(cases > 1, width, 1)

    tail_df = np.full(len(cases), USUAL_TAIL)
    for k in np.flatnonzero(cases >= FEWEST_FOR_SHAPE):
        own = insurer == k
        tail_df[k] = tail_shape(curves[own], outcome[own], shift[k], width[k]).cautious

    adverse = shift > stdtrit(df, RANGE[1]) * width * np.sqrt(noise)
    in_doubt = np.minimum(width * np.sqrt(df / chdtri(df, RANGE[1])), WIDTH_IN_DOUBT)
    # Next year's error includes that of the two estimates.
    ahead = width * np.sqrt(1 + 2 / cases)
    return {
        "shift": np.where(adverse, shift, 0),
        "width": np.maximum(ahead, in_doubt).clip(1),
        "tail_df": tail_df,
    }
