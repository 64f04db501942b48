from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import cdrtest

FIRST = 2018


def even(lines, years, seed=0):
    """Errors in sds that look right: the normal's own quantiles, shuffled."""
    scores = ndtri((np.arange(lines * years) + 0.5) / (lines * years))
    return np.random.default_rng(seed).permutation(scores).reshape(lines, years)


def table(errors, sd=100.0):
    """Normal forecasts for lines A, B, ..., with outcomes this many sds out. NaN is no case."""
    line, year = np.nonzero(~np.isnan(errors))
    sd = np.broadcast_to(sd, len(errors))[line]
    return pd.DataFrame(
        {
            "line": [chr(ord("A") + k) for k in line],
            "valuation": FIRST + year,
            "opening_reserve": 10 * sd,
            "mean": 0.0,
            "sd": sd,
            "actual": errors[line, year] * sd,
        }
    )


def study(errors, sd=100.0, **options):
    return cdrtest.validate(external=table(errors, sd), external_sign="loss", **options)


@pytest.fixture(scope="session")
def own():
    """Small studies of a user's own model."""
    return SimpleNamespace(even=even, table=table, study=study)
