"""Is the whole forecast distribution right? If so, the outcomes' percentiles are uniform."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import bdtrc, kolmogi, kolmogorov, ndtri

from cdrtest.arrays import Floats
from cdrtest.validation.breaches import breach_rate
from cdrtest.validation.checks import probabilities
from cdrtest.validation.counts import Rate, rate
from cdrtest.validation.dependence import Clusters, Dependence, Estimate

LEVELS = (0.75, 0.9, 0.95, 0.99, 0.995)
AMBER_P, RED_P = 0.05, 0.0001


@dataclass(frozen=True)
class Uniformity:
    """Kolmogorov and Smirnov's test at the effective size. Null hypothesis: uniform."""

    distance: float
    effective_n: float
    discounted_n: float

    @property
    def _root_n(self) -> float:
        root = float(np.sqrt(self.discounted_n))
        return root + 0.12 + 0.11 / root  # Stephens's small-sample correction

    @property
    def p_value(self) -> float:
        return float(kolmogorov(self.distance * self._root_n))

    def critical(self, significance: float) -> float:
        return float(kolmogi(significance)) / self._root_n

    def detectable(self, significance: float, power: float) -> float:
        """A gap that is found with at least this power, wherever it lies."""
        return self.critical(significance) + float(ndtri(power)) / 2 / self._root_n


@dataclass(frozen=True, eq=False)
class Percentiles:
    mean: Estimate
    """Above 0.5 when outcomes run higher than forecast."""
    outside: Rate
    """The share outside the central 80%."""
    above: Mapping[float, Rate]
    """The share above each of `LEVELS`."""
    uniformity: Uniformity
    breaches: pd.DataFrame
    """level, cases, breaches, expected, rate, low, high, effective_n, exact_p_value (which takes
    cases to be independent), p_value (which does not) and its light: green, amber or red."""
    histogram: pd.DataFrame
    """lower, upper, cases, expected, and the counts band_low and band_high."""
    pp: pd.DataFrame
    """nominal, observed (the share at or below it), band_low, band_high."""


def percentiles(
    *, percentile: ArrayLike, clusters: Clusters = None, confidence: float = 0.95
) -> Percentiles:
    """Test the forecast distribution function's values at the outcomes."""
    values = probabilities("percentile", percentile)
    n, ordered = len(values), np.sort(values)
    dependence = Dependence.of(n, clusters)
    rank = np.arange(n)
    distance = float(max(((rank + 1) / n - ordered).max(), (ordered - rank / n).max()))
    quartiles = (dependence.mean(values > level) for level in (0.25, 0.5, 0.75))
    least = min(quartiles, key=lambda estimate: estimate.effective_n)
    uniformity = Uniformity(distance, least.effective_n, least.discounted_n)
    above = {level: breach_rate(values, level, dependence) for level in LEVELS}
    nominal, margin = np.arange(201) / 200, uniformity.critical(1 - confidence)
    pp = {
        "nominal": nominal,
        "observed": np.searchsorted(ordered, nominal, side="right") / n,
        "band_low": np.maximum(nominal - margin, 0),
        "band_high": np.minimum(nominal + margin, 1),
    }
    return Percentiles(
        mean=dependence.mean(values),
        outside=rate((values < 0.1) | (values > 0.9), 0.2, dependence),
        above=above,
        uniformity=uniformity,
        breaches=pd.DataFrame(breach_row(x, n, r, confidence, r.p_above) for x, r in above.items()),
        histogram=_histogram(values, dependence, confidence),
        pp=pd.DataFrame(pp),
    )


def breach_row(
    level: float, n: int, above: Rate, confidence: float, p_value: float
) -> dict[str, float | str]:
    """One row of `Percentiles.breaches`."""
    count, (low, high) = round(above.observed * n), above.interval(confidence)
    return {
        "level": level,
        "cases": n,
        "breaches": count,
        "expected": n * (1 - level),
        "rate": above.observed,
        "low": low,
        "high": high,
        "effective_n": above.effective_n,
        "exact_p_value": float(bdtrc(count - 1, n, 1 - level)),
        "p_value": p_value,
        "light": "red" if p_value <= RED_P else "amber" if p_value <= AMBER_P else "green",
    }


def _histogram(values: Floats, dependence: Dependence, confidence: float) -> pd.DataFrame:
    n = len(values)
    bars = 20 if n >= 1000 else 10 if n >= 50 else 5
    slot = np.minimum((values * bars).astype(int), bars - 1)
    bands = [rate(slot == bar, 1 / bars, dependence).band(confidence) for bar in range(bars)]
    low, high = n * np.transpose(bands)
    return pd.DataFrame(
        {
            "lower": np.arange(bars) / bars,
            "upper": np.arange(1, bars + 1) / bars,
            "cases": np.bincount(slot, minlength=bars),
            "expected": n / bars,
            "band_low": low,
            "band_high": high,
        }
    )


def quantile_score(*, quantile: Floats, outcome: Floats, level: float) -> Floats:
    """The pinball loss of each case."""
    return np.where(outcome > quantile, level, level - 1) * (outcome - quantile)


def sd_factor(
    *,
    quantile: Floats,
    mean: Floats,
    outcome: Floats,
    level: float,
    dependence: Dependence,
    confidence: float = 0.95,
) -> tuple[float, float, float]:
    """The least stretch about the mean at which the quantile holds, and its interval.

    The interval is Woodruff's. Its upper end is infinite when cases are too few to bound it.
    """
    wide = quantile > mean
    if not wide.any():
        return np.nan, np.nan, np.nan
    needed = (outcome - mean)[wide] / (quantile - mean)[wide]
    factor = float(np.quantile(needed, level, method="inverted_cdf"))
    fewest, most = rate(needed > factor, 1 - level, dependence[wide]).band(confidence)
    low, high = np.quantile(needed, [1 - most, 1 - fewest], method="inverted_cdf")
    return max(factor, 0.0), max(float(low), 0.0), max(float(high), 0.0) if fewest else np.inf
