"""The calibrated model, fitted once to Schedule P. Running this module rebuilds its file."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from cdrtest.arrays import Floats
from cdrtest.data import TriangleSet, load, sample_path
from cdrtest.forecasters.learned.calibrated import Measures, Model, Modelled, learn, lessons
from cdrtest.forecasters.learned.regression import Regression
from cdrtest.forecasters.learned.views import MEASURES
from cdrtest.forecasters.opening import Opening
from cdrtest.forecasters.protocol import Declined
from cdrtest.options.method import Method
from cdrtest.reserving.cells import Cells
from cdrtest.selection import Record

FILE = Path(__file__).with_name("industry.json")
VALUATIONS = {"clrd": range(1992, 1997), "clrd2025": range(2002, 2008)}
FITTED_ON = (
    "The industry forecaster was fitted on the CAS loss reserving database (Meyers and Shi, from"
    " NAIC Schedule P): six lines of US insurers, net of reinsurance, five to ten accident years,"
    " at valuations 1992-1996 and 2002-2007. It has not learned from the triangles that it"
    " forecasts here, and other markets, lines and periods may behave differently."
)
# The measures that each basis always has, and those that it may have.
_BASES = {
    "paid": ({"paid"}, ("incurred", "booked", "premium")),
    "incurred": ({"paid", "incurred"}, ("booked", "premium")),
    "incurred_ibnr": ({"incurred"}, ("booked", "premium")),
    "booked": ({"paid", "booked"}, ("incurred", "premium")),
}


class Industry(Modelled):
    fitted_on = FITTED_ON

    def model(self, basis: str, measures: Measures) -> Model:
        usable = set().union(*_BASES[basis])
        return _shipped(_key(basis, tuple(m for m in measures if m in usable)))

    def caveats(self) -> list[str]:
        return [FITTED_ON, *super().caveats()]

    def decline(self, opening: Opening) -> Declined:
        known, prints = _schedule_p_prints(), _fingerprints(opening.cells(opening.measure))
        nearest = known.take(np.searchsorted(known, prints - 1e-13), mode="clip")
        seen = np.any(np.abs(nearest - prints) < 1e-13, axis=0)
        return Declined("industry was fitted on this Schedule P triangle", seen)


def _key(basis: str, measures: Measures) -> str:
    return f"{basis} basis with {', '.join(measures)}"


@cache
def _shipped(key: str) -> Model:
    entry = json.loads(FILE.read_bytes())[key]
    regression = TypeAdapter(Regression).validate_python(entry["regression"])
    record = Record.from_content(entry["record"], FILE.name)
    return Model(entry["basis"], tuple(entry["measures"]), regression, record)


def _fingerprints(cells: Cells) -> Floats:
    """Two numbers a triangle, from its five latest origins and from all, that survive a change of
    name, year labels or currency unit. Too few cells to tell one triangle from another give NaN.
    """
    mixed, size, count = np.zeros((3, 2, cells.latest.shape[1]))
    for age, column in enumerate(cells.columns):
        back, amounts = cells.diagonal - np.arange(len(column)), np.nan_to_num(column)
        counted = np.array([back < 5, back >= 0], float)
        mixed += (counted * np.sin((1 + back + 100 * age) ** 2)) @ amounts
        size += counted @ np.abs(amounts)
        count += counted @ (amounts != 0)
    return np.where(count >= [[10], [3]], mixed / np.maximum(size, 1e-300), np.nan)


@cache
def _schedule_p() -> dict[str, TriangleSet]:
    return {name: load(sample_path(name)) for name in VALUATIONS}


def _cut(triangles: TriangleSet, valuation: int) -> dict[str, Cells]:
    diagonal = valuation - triangles.first_origin
    return {measure: Cells.cut(a, diagonal) for measure, a in triangles.amounts.items()}


@cache
def _schedule_p_prints() -> Floats:
    """Of every Schedule P case that has an outcome, sorted."""
    prints = np.concatenate(
        [
            _fingerprints(cells)
            for name, triangles in _schedule_p().items()
            for year in range(VALUATIONS[name].start, triangles.last_valuation)
            for measure, cells in _cut(triangles, year).items()
            if measure != "premium"
        ],
        axis=None,
    )
    return np.sort(prints[~np.isnan(prints)])


def _lessons(basis: str) -> Iterator[pd.DataFrame]:
    for name, triangles in _schedule_p().items():
        for year in VALUATIONS[name]:
            everyone = np.arange(len(triangles))
            opening = Opening(
                basis, year, Method(), _cut(triangles, year), triangles.names, everyone
            )
            yield lessons(*opening.scorable(_cut(triangles, year + 1)))


def build() -> dict[str, Any]:
    """A model for each basis and each set of measures. All years weigh alike, since a user's
    place in the reserving cycle is not known.
    """
    content = {}
    for basis, (always, optional) in _BASES.items():
        history = pd.concat(_lessons(basis), ignore_index=True)
        for count in range(len(optional) + 1):
            for extra in combinations(optional, count):
                measures = tuple(m for m in MEASURES if m in always or m in extra)
                model = learn(history, basis, measures, memory=1.0)
                assert model is not None, "Schedule P has thousands of cases"
                content[_key(basis, measures)] = asdict(model) | {"record": model.record.content()}
    return content


if __name__ == "__main__":
    lines = (f"{json.dumps(k)}:{json.dumps(v, separators=(',', ':'))}" for k, v in build().items())
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="")
