"""Everything about one set of probability forecasts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cdrtest.arrays import Floats
from cdrtest.display import Display
from cdrtest.errors import InputError
from cdrtest.validation.checks import forecasts
from cdrtest.validation.counts import ChiSquared, Rate, chi_squared, count_p_value, rate
from cdrtest.validation.decomposition import Bins, Murphy, Represent, corp, decompose
from cdrtest.validation.dependence import Clusters, Dependence, Estimate, columns_of


@dataclass(frozen=True, eq=False, repr=False)
class Score(Murphy):
    """Murphy's decomposition with intervals, tests and the data of each diagram.

    `bins` also has: expected (events), chi_squared (its term), band_low and band_high (the rates
    consistent with the forecast) and p_value. The band and p-value allow for the clusters, and
    rest on the forecasts themselves even where a midpoint represents them.
    """

    qps_interval: tuple[float, float]
    skill_interval: tuple[float, float]
    relative_qps: Estimate
    """1 − skill, with its standard error."""
    effective_n: float
    """How many independent cases would give the mean forecast error as precisely."""
    conditional_on: tuple[str, ...]
    """Clusterings with too few groups to allow for: the results hold for those groups only."""
    mcb: float
    dsc: float
    roc_area: float
    log_score: float
    """Infinite if something that was given no chance happened."""
    event_rate: Rate
    bin_rates: tuple[Rate, ...]
    calibration_p_value: float
    """The smallest of the bins' p-values, with Bonferroni's correction."""
    count_p_value: float
    """The exact Poisson-binomial test. Like `chi_squared`, it ignores clusters and weights."""
    chi_squared: ChiSquared
    corp_curve: pd.DataFrame
    murphy_diagram: pd.DataFrame
    """The mean elementary score of the forecast and of the baseline, at each cost-loss ratio."""
    confidence: float

    def display(self) -> Display:
        shown = super().display()
        intervals = {"qps": self.qps_interval, "skill": self.skill_interval}
        words = {name: f"{low:.3g} to {high:.3g}" for name, (low, high) in intervals.items()}
        column = {f"{self.confidence:.0%} interval": shown.table["figure"].map(words).fillna("")}
        notes = [f"Conditional on '{name}', which has few values." for name in self.conditional_on]
        return Display(shown.title, shown.table.assign(**column), notes)


def score(
    *,
    probability: ArrayLike,
    event: ArrayLike,
    clusters: Clusters = None,
    weights: ArrayLike | None = None,
    bins: Bins = None,
    represent: Represent = "mean",
    confidence: float = 0.95,
) -> Score:
    """Score probability forecasts of events that did (1) or did not (0) happen.

    The quadratic probability score (QPS, or Brier score) is the mean of (probability − event)².
    It equals uncertainty + reliability − resolution + remainder.

    Parameters
    ----------
    probability
        One forecast a case, from 0 to 1. All columns are paired by position.
    event
        Whether it happened: 1 or 0, True or False.
    clusters
        Labels of cases that may share shocks, such as the company or the year. One column, or
        several as a DataFrame, mapping or list. Intervals and tests allow for them.
    weights
        A positive weight a case. By default all are equal.
    bins
        A number of equal-count bins, or edges from 0 to 1. By default forecasts that take few
        values get one bin a value, and others the cube root of the cases, up to ten.
    represent
        Whether a bin's forecasts are represented by their mean or by the bin's midpoint.
    confidence
        The level of every interval.

    Returns
    -------
    Score
        `qps`, Murphy's terms and `skill` with their intervals, the table `bins`, and the tests.

    Raises
    ------
    InputError
        If a value is missing or out of range, or the columns differ in length.

    Examples
    --------
    >>> import cdrtest
    >>> result = cdrtest.score(probability=[0.1, 0.1, 0.8, 0.8], event=[0, 0, 1, 0])
    >>> round(result.qps, 3), round(result.skill, 3)
    (0.175, 0.067)

    References
    ----------
    Brier (1950), Verification of forecasts expressed in terms of probability.
    Murphy (1973), A new vector partition of the probability score.
    """
    if not 0 < confidence < 1:
        raise InputError(f"confidence is {confidence:g}; it must be between 0 and 1.")
    forecast, outcome = forecasts(probability, event, {"weights": weights, **columns_of(clusters)})
    dependence = Dependence.of(len(forecast), clusters, weights)
    weight = dependence.weights
    parts, row = decompose(forecast, outcome, weight, bins, represent)
    stated = parts.bins["forecast"].to_numpy()[row] if represent == "midpoint" else forecast
    members = np.split(np.argsort(row, kind="stable"), np.bincount(row).cumsum()[:-1].tolist())
    rates = tuple(rate(outcome[rows], forecast[rows], dependence[rows]) for rows in members)
    test, terms = chi_squared([stated[rows] for rows in members], parts.bins["events"].to_numpy())
    low, high = np.transpose([each.band(confidence) for each in rates])
    table = parts.bins.assign(
        expected=np.bincount(row, stated),
        chi_squared=terms,
        band_low=low,
        band_high=high,
        p_value=[each.p_value for each in rates],
    )
    qps, event_rate = (
        dependence.mean((forecast - outcome) ** 2),
        rate(outcome, forecast, dependence),
    )
    relative = relative_qps(forecast, outcome, dependence)
    isotonic = corp(forecast, outcome, weight)
    with np.errstate(divide="ignore"):
        surprise = -np.log(np.where(outcome, forecast, 1 - forecast))
    lowest, highest = qps.positive_interval(confidence)
    return Score(
        **{**vars(parts), "bins": table},
        qps_interval=(lowest, min(highest, 1.0)),
        skill_interval=skill_interval(relative, confidence),
        relative_qps=relative,
        effective_n=event_rate.effective_n,
        conditional_on=tuple(
            name for name in dependence.groups if name not in dependence.allowed_for
        ),
        mcb=isotonic.mcb,
        dsc=isotonic.dsc,
        roc_area=isotonic.roc_area,
        log_score=float(np.average(surprise, weights=weight)),
        event_rate=event_rate,
        bin_rates=rates,
        calibration_p_value=min(len(rates) * float(table["p_value"].min()), 1.0),
        count_p_value=count_p_value(forecast, parts.events),
        chi_squared=test,
        corp_curve=isotonic.curve,
        murphy_diagram=murphy_diagram(forecast, outcome, weight),
        confidence=confidence,
    )


def skill_of(qps: Floats, event_rate: Floats) -> Floats:
    uncertainty = event_rate * (1 - event_rate)
    return 1 - qps / np.where(uncertainty > 1e-14, uncertainty, np.nan)


def relative_qps(forecast: Floats, outcome: Floats, dependence: Dependence) -> Estimate:
    """The QPS over that of the unskilled baseline, which is 1 − skill."""
    return dependence.estimate(
        lambda *means: 1 - skill_of(*means), (forecast - outcome) ** 2, outcome
    )


def skill_interval(relative: Estimate, confidence: float) -> tuple[float, float]:
    low, high = relative.positive_interval(confidence)
    return 1 - high, 1 - low


def murphy_diagram(forecast: Floats, outcome: Floats, weights: Floats) -> pd.DataFrame:
    """Acting when the forecast exceeds θ loses θ on a false alarm; a miss loses 1 − θ.

    The area under the curve is half the QPS.
    """
    theta = np.arange(1, 100) / 100
    slot = np.searchsorted(theta, forecast)
    share = weights / weights.sum()
    missed, quiet = (np.bincount(slot, share * x, 100).cumsum() for x in (outcome, 1 - outcome))
    events, others = missed[-1], quiet[-1]
    return pd.DataFrame(
        {
            "theta": theta,
            "forecast": (1 - theta) * missed[:-1] + theta * (others - quiet[:-1]),
            "baseline": np.minimum(theta * others, (1 - theta) * events),
        }
    )
