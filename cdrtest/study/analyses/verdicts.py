"""A market's tests: each one's purpose, criterion, result and verdict."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from cdrtest.options.criteria import Criteria
from cdrtest.validation import Estimate, Percentiles, Rate, Score
from cdrtest.validation.multiplicity import holm
from cdrtest.validation.scoring import skill_interval

CALM_SHARE = 0.05
"""The share of a two-sided test's false alarms that is allowed on the favourable side.

Bad years are rare and large, so a right model mostly looks too pessimistic over a few years, and
the clusters, being calm, understate the error. An even split then rejects it too often.
"""


@dataclass(frozen=True)
class Test:
    """One row of the table of tests, in words and then in figures."""

    test: str
    purpose: str
    criterion: str
    result: str
    could_detect: str
    estimate: float
    low: float
    high: float
    expected: float
    detectable: float
    effective_n: float
    p_value: float
    material: bool
    powerful: bool
    """It had the power to find a material fault, or has shown the opposite of one."""


def judge(score: Score, percentiles: Percentiles, criteria: Criteria) -> pd.DataFrame:
    """One row a test. A fail is material, and significant after allowing for the other tests.

    Amber is significant by itself but falls short of a fail. The intervals are at one less the
    significance.
    """
    tests = [
        tail_test(percentiles.tail, criteria),
        _spread_test(percentiles.outside, criteria),
        _bias_test(percentiles, criteria),
        _uniformity_test(percentiles, criteria),
        events_test(score.event_rate, criteria),
        calibration_test(score, criteria),
        skill_test(score, criteria),
    ]
    table = pd.DataFrame(map(asdict, tests))
    adjusted = holm(table["p_value"].to_numpy())
    fail = (adjusted <= criteria.significance) & table["material"]
    amber = table["p_value"] <= criteria.significance
    verdict = np.select(
        [fail, amber, ~table["powerful"]], ["fail", "amber", "inconclusive"], "pass"
    )
    return table.assign(adjusted_p_value=adjusted, decides=True, verdict=verdict)


def _tails(criteria: Criteria) -> tuple[float, float]:
    """The significance on the adverse side, and on the favourable side."""
    return criteria.significance * (1 - CALM_SHARE), criteria.significance * CALM_SHARE


def two_sided(p_above: float, p_below: float) -> float:
    return float(np.min([p_above / (1 - CALM_SHARE), p_below / CALM_SHARE, 1]))


def _rate_p_value(rate: Rate) -> float:
    return two_sided(rate.p_above, rate.complement().p_above)


def _interval(figure: Rate | Estimate, criteria: Criteria) -> tuple[float, float]:
    """The values that the two-sided test does not reject."""
    adverse, calm = _tails(criteria)
    return figure.interval(1 - 2 * adverse)[0], figure.interval(1 - 2 * calm)[1]


def _or_nothing(size: float, words: str) -> str:
    return words if np.isfinite(size) else "only a gross fault: too little data"


def _too_often(
    test: str, purpose: str, where: str, rate: Rate, ratio: float, criteria: Criteria
) -> Test:
    limit = rate.expected * ratio
    detectable = rate.detectable(criteria.significance, criteria.power)
    low, high = rate.interval(1 - criteria.significance)
    return Test(
        test,
        purpose,
        f"{limit:.1%} or more of outcomes {where}",
        f"{rate.observed:.1%} ({low:.1%} to {high:.1%}) against {rate.expected:.1%}",
        _or_nothing(detectable, f"a rate of {detectable:.1%}"),
        *(rate.observed, low, high, rate.expected, detectable, rate.effective_n, rate.p_above),
        material=rate.observed >= limit,
        powerful=detectable <= limit,
    )


def tail_test(rate: Rate, criteria: Criteria) -> Test:
    purpose, where = "Does the 99.5th percentile hold?", "above the 99.5th percentile"
    return _too_often("tail", purpose, where, rate, criteria.tail_ratio, criteria)


def _spread_test(rate: Rate, criteria: Criteria) -> Test:
    """One-sided, since calm years look like too wide a forecast. Uniformity tests for that."""
    purpose, where = "Is the distribution wide enough?", "outside the central 80%"
    return _too_often("spread", purpose, where, rate, criteria.spread_ratio, criteria)


def events_test(rate: Rate, criteria: Criteria) -> Test:
    least, most = rate.expected / criteria.event_ratio, min(rate.expected * criteria.event_ratio, 1)
    adverse, calm = _tails(criteria)
    above = rate.detectable(adverse, criteria.power)
    below = 1 - rate.complement().detectable(calm, criteria.power)
    low, high = _interval(rate, criteria)
    found = " or ".join(f"{x:.1%}" for x in (below, above) if np.isfinite(x))
    return Test(
        "events",
        "Is the threshold passed as often as forecast?",
        f"an event rate of {least:.1%} or less, or {most:.1%} or more",
        f"{rate.observed:.1%} ({low:.1%} to {high:.1%}) against {rate.expected:.1%}",
        _or_nothing(np.fmax(below, above), f"a rate of {found}"),
        *(rate.observed, low, high, rate.expected, above, rate.effective_n, _rate_p_value(rate)),
        material=not least < rate.observed < most,
        powerful=below >= least and above <= most,
    )


def _bias_test(percentiles: Percentiles, criteria: Criteria) -> Test:
    mean = percentiles.mean
    low, high = np.clip(_interval(mean, criteria), 0, 1)
    shift = mean.detectable(2 * _tails(criteria)[0], criteria.power)
    above = mean.p_value(0.5) / 2 if mean.value > 0.5 else 1 - mean.p_value(0.5) / 2
    detectable = shift if 0 < shift < 0.5 else np.nan
    return Test(
        "bias",
        "Are outcomes centred on the forecast?",
        f"mean percentile {criteria.bias:g} or more from 0.5",
        f"mean percentile {mean.value:.3f} ({low:.3f} to {high:.3f})",
        _or_nothing(detectable, f"{detectable:.3f} from 0.5"),
        *(mean.value, low, high, 0.5, detectable, mean.effective_n, two_sided(above, 1 - above)),
        material=abs(mean.value - 0.5) >= criteria.bias,
        powerful=detectable <= criteria.bias,
    )


def _uniformity_test(percentiles: Percentiles, criteria: Criteria) -> Test:
    test = percentiles.uniformity
    low, high = np.clip(
        test.distance + np.array([-1, 1]) * test.critical(criteria.significance), 0, 1
    )
    gap = test.detectable(criteria.significance, criteria.power)
    detectable = gap if gap < 1 else np.nan
    return Test(
        "uniformity",
        "Does the whole distribution fit?",
        f"a gap of {criteria.uniformity_gap:g} or more in the p-p plot",
        f"largest gap {test.distance:.3f} ({low:.3f} to {high:.3f})",
        _or_nothing(detectable, f"a gap of {detectable:.3f}"),
        *(test.distance, low, high, 0.0, detectable, test.effective_n, test.p_value),
        material=test.distance >= criteria.uniformity_gap,
        powerful=detectable <= criteria.uniformity_gap,
    )


def calibration_test(score: Score, criteria: Criteria) -> Test:
    rates, share = score.bin_rates, score.bins["share"].to_numpy()
    level = _tails(criteria)[0] / len(rates)
    p_value = min(len(rates) * min(map(_rate_p_value, rates)), 1)
    rare = (rate if rate.expected <= 0.5 else rate.complement() for rate in rates)
    gaps = np.array([rate.detectable(level, criteria.power) - rate.expected for rate in rare])
    # The fault that is hardest to see lies wholly in the bin that shows it least.
    detectable = float(np.sqrt(np.max(share * gaps**2)))
    noise = score.reliability - score.corrected_reliability
    squared = share @ [(rate.observed - rate.expected) ** 2 for rate in rates]
    gap = float(np.sqrt(max(squared - noise, 0)))
    bins = f"{len(rates)} bins" if len(rates) > 1 else "1 bin"
    return Test(
        "calibration",
        "Do events follow the probabilities, bin by bin?",
        f"a typical gap of {criteria.calibration_gap:.1%} or more between forecast and observed",
        f"typical gap {gap:.1%} beyond chance, over {bins}",
        _or_nothing(detectable, f"a typical gap of {detectable:.1%}"),
        *(gap, np.nan, np.nan, 0.0, detectable, score.effective_n, p_value),
        material=gap >= criteria.calibration_gap,
        powerful=detectable <= criteria.calibration_gap,
    )


def skill_test(score: Score, criteria: Criteria) -> Test:
    relative = score.relative_qps.log()
    low, high = skill_interval(score.relative_qps, 1 - criteria.significance)
    p_value = relative.p_value() / 2 if score.skill < 0 else 1 - relative.p_value() / 2
    shift = relative.detectable(2 * criteria.significance, criteria.power)
    detectable = -float(np.expm1(shift)) if 0 < shift < 5 else np.nan
    bounds = f"{low:.1%} to {high:.1%}" if low > -100 else "too few events for an interval"
    return Test(
        "skill",
        "Is the forecast at least as good as the unskilled baseline?",
        f"skill of {-criteria.skill_shortfall:.1%} or less",
        f"skill {score.skill:.1%} ({bounds})" if score.uncertainty else "all outcomes are alike",
        _or_nothing(detectable, f"skill of {detectable:.1%}"),
        *(score.skill, low, high, 0.0, detectable, relative.effective_n, p_value),
        material=score.skill <= -criteria.skill_shortfall,
        powerful=detectable >= -criteria.skill_shortfall or low > 0,
    )
