"""What a forecaster should change, in sentences, and the forecasts that missed by most."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cdrtest.validation import Rate, Score

SIGNIFICANCE = 0.05
MOST_MISSES = 5


def advice(score: Score, probabilities: pd.Series) -> list[str]:
    """The fault in one sentence, then each range of probability that is out, the worst first."""
    bins = score.bins
    row = np.searchsorted(bins["lower"], probabilities.round(12), side="right") - 1
    ranges = probabilities.groupby(row).agg(["min", "max"]).to_numpy()
    out = bins[bins["p_value"] < SIGNIFICANCE].sort_values("p_value")
    # Among several ranges one is often out by chance, so only a stronger result is called firm.
    firm = out["p_value"] * len(bins) < SIGNIFICANCE
    # One range that is out can drag the average, and is no reason to move the others.
    alone = firm.any() and len(out) == 1
    sentences = [] if alone else list(_overall(score.event_rate, out if firm.any() else out[:0]))
    for k in out.index:
        lowest, highest = ranges[k]
        said, rate = _said(lowest, highest, bins["forecast"][k]), score.bin_rates[k]
        low, high = rate.interval()
        direction = "lower" if rate.observed < rate.expected else "higher"
        sentences.append(
            f"When you said {said}, it {_happened(rate.observed)} "
            f"({bins['events'][k]:,} of {bins['cases'][k]:,}). "
            + (f"Go {direction}: " if firm[k] else f"That may be chance, but points {direction}: ")
            + f"the outcomes support {_percent(low)} to {_percent(high)}."
        )
    return sentences


def _overall(rate: Rate, out: pd.DataFrame) -> Iterator[str]:
    too_high, likely = out["observed"] < out["forecast"], out["forecast"] > 0.5
    if too_high.nunique() == 2 and (too_high == likely).all():
        yield "You are too sure. Keep your probabilities further from 0% and 100%."
    elif too_high.nunique() == 2 and (too_high != likely).all():
        yield "You know more than you say. Move your probabilities further from 50%."
    elif rate.p_value < SIGNIFICANCE:
        direction = "high" if rate.observed < rate.expected else "low"
        yield (
            f"On the whole your probabilities are too {direction}: they averaged "
            f"{_percent(rate.expected)}, and {_percent(rate.observed)} of the events happened."
        )


def _percent(share: float) -> str:
    return f"{share:.0%}" if 0.01 <= share <= 0.99 or share in (0, 1) else f"{share:.1%}"


def _said(lowest: float, highest: float, mean: float) -> str:
    if highest - lowest <= 0.1 + 1e-9:
        return f"about {_percent(mean)}"
    return f"{_percent(lowest)} to {_percent(highest)}, on average {_percent(mean)}"


def _happened(share: float) -> str:
    """As the simplest odds that are within a tenth of the truth."""
    if share in (0, 1):
        return "happened every time" if share else "never happened"
    rarer = min(share, 1 - share)
    odds = [(round(share * n), n) for n in (2, 3, 4, 5, 10)]
    n = round(1 / rarer)
    odds.append((1 if share < 0.5 else n - 1, n))
    times, n = next((pair for pair in odds if abs(pair[0] / pair[1] - share) <= rarer / 10), (0, 0))
    if not times:
        return f"happened {_percent(share)} of the time"
    return f"happened {times:,} time{'s' if times > 1 else ''} in {n:,}"


def worst_misses(scored: pd.DataFrame) -> pd.DataFrame:
    """Of the forecasts that leant the wrong way, those that leant furthest."""
    error = (scored["probability"] - scored["happened"]).abs()
    worst = scored.loc[error[error > 0.5].nlargest(MOST_MISSES).index]
    return worst[["event", "wording", "forecaster", "probability", "outcome"]].astype(
        {"event": int}
    )
