"""What the open judgements on large claims add up to, beside the reserve model's tail."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdrtest.arrays import Floats
from cdrtest.errors import InputError, suggest
from cdrtest.register.history import details, history
from cdrtest.register.scoring.feedback import find_forecaster
from cdrtest.study.engine.forecasting import LEVELS
from cdrtest.validation.counts import count_distribution

GRID = 2**18
"""The most steps from no deterioration to that of every claim."""


@dataclass(frozen=True, eq=False)
class LargeClaims:
    """Claims are taken to be independent, and to deteriorate by exactly the amounts stated."""

    basis: str
    claims: int
    count: pd.DataFrame
    """count, probability and at_least, while that is above one in a million."""
    total: pd.DataFrame
    """total and at_least, at up to 200 amounts."""
    summary: pd.DataFrame
    """of, mean, sd and quantiles: for the count, the total and each model's CDR. For a model,
    `beyond_q995` is the chance that these claims alone pass its 99.5th percentile."""
    notes: list[str]


def large_claims(
    path: Path, group: str = "", forecaster: str = "", triangle: str = "", unit: float = 1
) -> list[LargeClaims]:
    """One result a basis, since amounts in different money cannot be added.

    The model is that locked for `triangle`, which is by default the group or the only one.
    `unit` is the worth of 1 in the triangles, such as 1000.
    """
    if not 0 < unit <= 1e12:
        raise InputError("The unit must be positive: 1000 for triangles in thousands.")
    forecasts = history(path).forecasts
    current = forecasts[forecasts["latest"] & forecasts["outcome"].isna()]
    rows = current[current["lock"].isna() & current[["amount", "probability"]].notna().all(axis=1)]
    if forecaster:
        rows = rows[rows["forecaster"] == find_forecaster(forecasts, forecaster)]
    if group:
        rows = _named(rows, group, "open judgement with an amount in the group")
    models = current[current["model"]]
    if triangle:
        models = _named(models, triangle, "open model forecast for the triangle")
    elif models["group"].nunique() > 1:
        groups = rows["group"].str.lower().unique()
        models = models[models["group"].str.lower().isin(groups) & (len(groups) == 1)]
    models = models[models["due"] == models["due"].max()]
    tails = details(models).reindex(columns=["mean", "sd", *LEVELS]) * unit
    names = models["forecaster"].str.replace(r" at \S+$", "", regex=True)  # alike at any threshold
    tails.insert(0, "of", "CDR of " + models["group"] + ", " + names)
    tails = tails.drop_duplicates()
    return [_add_up(part, tails, unit) for _, part in rows.groupby(rows["basis"].str.lower())]


def _named(rows: pd.DataFrame, name: str, what: str) -> pd.DataFrame:
    found = rows[rows["group"].str.lower() == name.strip().lower()]
    if found.empty:
        hint = suggest(name, rows["group"].unique()) if len(rows) else ""
        raise InputError(f"There is no {what} '{name}'. {hint}")
    return found


def _add_up(rows: pd.DataFrame, tails: pd.DataFrame, unit: float) -> LargeClaims:
    named = rows["group"] + "\n" + rows["claim"].where(rows["claim"] != "", rows["wording"])
    claims = pd.Series(pd.factorize(named.str.lower())[0], rows.index, name="claim")
    stated = rows.groupby([claims, "amount"])["probability"].mean()
    # A claim that passes a higher level has passed the lower ones.
    passes = stated.iloc[::-1].groupby(level="claim").cummax().iloc[::-1]
    stops = passes - passes.groupby(level="claim").shift(-1, fill_value=0)
    claim, amount = (stops.index.get_level_values(k).to_numpy() for k in (0, 1))
    count = count_distribution(passes.groupby(level="claim").max().to_numpy())
    step, total = _total(claim, amount, stops.to_numpy())
    counts, totals = np.arange(len(count)), step * np.arange(len(total))
    count_tail, total_tail = (np.cumsum(p[::-1])[::-1].clip(0, 1) for p in (count, total))
    beyond = np.r_[total_tail, 0][np.searchsorted(totals, tails["q995"], side="right")]
    own = [_describe("Claims that deteriorate", counts, count), _describe("Total", totals, total)]
    summary = pd.DataFrame([*own, *tails.assign(beyond_q995=beyond).to_dict("records")])
    notes = [
        "Claims are taken to be independent and to stop at the amounts stated, "
        "which understates the tail. Confidence weights are left out."
    ]
    if raised := (passes > stated + 1e-12).sum():
        notes.append(f"Levels given less chance than a higher one, and raised to it: {raised:,}.")
    if unnamed := claims[rows["claim"] == ""].nunique():
        notes.append(f"Wordings that name no claim, each counted as one: {unnamed:,}.")
    if rows["due"].nunique() > 1:
        notes.append(f"Due dates run from {rows['due'].min()} to {rows['due'].max()}.")
    notes.append(
        f"1 in the triangles is taken to be worth {unit:,.12g}. If not, set the unit."
        if len(tails)
        else "To see the model's tail, lock its forecasts and choose a group or a triangle."
    )
    likely = np.flatnonzero((total > 1e-12) & (total_tail > 1e-6))
    shown = np.unique(likely[np.linspace(0, len(likely) - 1, 200).astype(int)])
    table = pd.DataFrame({"count": counts, "probability": count, "at_least": count_tail})
    return LargeClaims(
        rows["basis"].iloc[0],
        len(count) - 1,
        table[(count_tail > 1e-6) & (np.cumsum(count) > 1e-6)],
        pd.DataFrame({"total": totals[shown], "at_least": total_tail[shown]}),
        summary,
        notes,
    )


def _describe(name: str, values: NDArray[Any], chances: Floats) -> dict[str, object]:
    mean, below = values @ chances, np.cumsum(chances)
    quantiles = {q: values[np.searchsorted(below, level - 1e-9)] for q, level in LEVELS.items()}
    return {"of": name, "mean": mean, "sd": np.sqrt((values - mean) ** 2 @ chances), **quantiles}


def _total(claim: Floats, amount: Floats, chance: Floats) -> tuple[float, Floats]:
    """A step, and the chance of each multiple of it.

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
