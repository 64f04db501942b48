"""Put an opening to a forecaster, and read the figures off its distribution."""

from collections.abc import Iterator

import numpy as np

from cdrtest.arrays import Floats, Ints
from cdrtest.forecasters.distributions import Draws
from cdrtest.forecasters.opening import FAULTS, Opening
from cdrtest.forecasters.protocol import Distribution, Forecaster

LEVELS = {"q75": 0.75, "q90": 0.9, "q95": 0.95, "q99": 0.99, "q995": 0.995}
Refusals = list[tuple[str, Ints]]


def admit(forecaster: Forecaster, opening: Opening) -> tuple[Ints, Refusals]:
    """The positions that can be forecast, and the rest by reason. No outcome has a say."""
    admitted = np.flatnonzero(opening.fault < 0)
    refusals: Refusals = []
    if len(admitted) < len(opening):
        refusals = [(why, np.flatnonzero(opening.fault == k)) for k, why in enumerate(FAULTS)]
    if len(admitted) and (declined := forecaster.decline(opening.select(admitted))):
        refusals.append((declined.reason, admitted[declined.triangles]))
        admitted = admitted[~declined.triangles]
    return admitted, refusals


def distributions(
    forecaster: Forecaster, opening: Opening, positions: Ints
) -> Iterator[tuple[Ints, Distribution]]:
    size = forecaster.batch or len(opening)
    for start in range(0, len(positions), size):
        batch = positions[start : start + size]
        yield batch, forecaster.forecast(opening.select(batch))


def describe(distribution: Distribution) -> dict[str, Floats]:
    """Mean, sd and quantiles, with the standard errors of a simulation (0 for a formula)."""
    figures = {"mean": distribution.mean, "sd": distribution.sd}
    figures |= {name: distribution.quantile(level) for name, level in LEVELS.items()}
    if isinstance(distribution, Draws):
        return figures | {
            "sd_error": distribution.sd_error(),
            "q995_error": distribution.quantile_error(0.995),
        }
    return figures | dict.fromkeys(("sd_error", "q995_error"), np.zeros_like(distribution.sd))


def exceedance(distribution: Distribution, limit: Floats) -> dict[str, Floats]:
    probability = distribution.exceedance(limit)
    error = np.zeros_like(limit)
    if isinstance(distribution, Draws):
        error = distribution.probability_error(probability)
    return {"probability": probability, "probability_error": error}
