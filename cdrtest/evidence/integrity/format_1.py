"""What can still be checked of a pack of format 1, whose tests and report are no longer made.

Only figures whose definition has not changed since can show a fault: each case's reserve and
outcome, the Merz-Wüthrich forecasts, and the scores that follow from the cases.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.evidence.integrity.inputs import Files, read_results
from cdrtest.output import csv_text
from cdrtest.study.config import Config
from cdrtest.study.engine.backtest import run_backtest
from cdrtest.study.engine.books import Book

CASE = ["triangle", "valuation", "basis"]
OUTCOME = ["opening_reserve", "paid_in_year", "closing_reserve", "cdr", "threshold_amount", "event"]
_FORECAST = ["mean", "probability", "percentile", "q75", "q90", "q95", "q99", "q995", "crps"]
FORECASTS = {
    "mw_normal": ["sd", *_FORECAST],
    "mw_lognormal": ["sd", *_FORECAST],
    "mw_t": _FORECAST,  # its sd was the scale
}


def faults(files: Files, config: Config, books: Sequence[Book]) -> Iterator[tuple[str, str]]:
    stored, left_out = (read_results(files[name]) for name in ("cases.csv", "exclusions.csv"))
    unchanged = [name for name in FORECASTS if name == "mw_normal" or name in config.forecasters]
    settings = {"forecasters": tuple(unchanged), "external": None, "external_form": None}
    today = run_backtest(books, config.model_copy(update=settings)).cases
    today = read_results(csv_text(today).encode())  # so that names are written alike
    normal = today[today["forecaster"] == "mw_normal"]
    yield from _differences(stored, normal, OUTCOME)
    for name in unchanged:
        ours, theirs = (cases[cases["forecaster"] == name] for cases in (stored, today))
        yield from _differences(ours, theirs, FORECASTS[name])
    listed = pd.concat([stored, left_out]).set_index(CASE).index
    for case in normal.set_index(CASE).index.difference(listed):
        yield "cases.csv", f"{', '.join(map(str, case))} is neither scored nor left out"
    for line in np.flatnonzero(stored.duplicated([*CASE, "forecaster", "threshold"])):
        yield "cases.csv", f"line {line + 2} repeats a case"
    yield from _scores(stored, json.loads(files["summary.json"])["scores"])


def _differences(
    stored: pd.DataFrame, today: pd.DataFrame, columns: Sequence[str]
) -> Iterator[tuple[str, str]]:
    both = stored.reset_index().merge(today, on=[*CASE, "threshold"], suffixes=("", "_today"))
    for name in columns:
        ours, theirs = both[name].astype(float), both[f"{name}_today"]
        for _, row in both[~np.isclose(ours, theirs, 1e-6, 1e-9, equal_nan=True)].iterrows():
            place = f"line {row['index'] + 2} ({', '.join(map(str, row[CASE]))}), {name}"
            yield "cases.csv", f"{place}: {row[name]}, where the study gives {row[f'{name}_today']}"


def _scores(cases: pd.DataFrame, scores: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """This holds for every forecaster, however it has changed."""
    keys = ["forecaster", "threshold", "basis"]
    figures: dict[str, Any] = {
        "scored": 1,
        "events": cases["event"],
        "qps": (cases["probability"] - cases["event"]) ** 2,
        "breaches_995": cases["cdr"] > cases["q995"],
    }
    sums = cases[keys].assign(**figures).groupby(keys).sum()
    sums["qps"] /= sums["scored"]
    stated = pd.DataFrame(scores).set_index(keys)[list(figures)]
    sums, stated = sums.align(stated)
    for forecaster, _, basis in sums[~np.isclose(sums, stated, 1e-6, 1e-9).all(axis=1)].index:
        yield "summary.json", f"the scores of {forecaster} on {basis} are not those of cases.csv"
