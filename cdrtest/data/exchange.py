"""Triangles that need no guessing: exported frames, and those of the chainladder package."""

import re
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.data import limits
from cdrtest.data.parse.codes import first_repeat
from cdrtest.data.questions import AmbiguousInput
from cdrtest.data.triangles import AS_THEY_STAND, HELD, Reading, TriangleSet, names_of
from cdrtest.errors import InputError, suggest
from cdrtest.options.reading import ReadOptions


def sample_path(name: str) -> Path:
    """A data set that ships with chainladder, found without the slow import."""
    spec = find_spec("chainladder")
    if spec is None or spec.origin is None:
        raise InputError("The public data sets need `pip install chainladder`.")
    samples = {path.stem: path for path in Path(spec.origin).parent.glob("utils/data/*.csv")}
    if name.removesuffix(".csv") not in samples:
        raise InputError(f"chainladder has no data set '{name}'. {suggest(name, sorted(samples))}")
    return samples[name.removesuffix(".csv")]


def from_frame(frame: pd.DataFrame) -> TriangleSet | None:
    """The set that a frame laid out as by `to_frame` holds. None if it needs a closer reading."""
    kinds = "".join(dtype.kind for dtype in frame.dtypes)
    if not re.fullmatch("O*iif+", kinds) or frame.empty or not frame.columns.is_unique:
        return None
    split = kinds.index("i")
    keys, years, measures = (
        frame.iloc[:, :split],
        list(frame)[split : split + 2],
        list(frame.columns[split + 2 :]),
    )
    if years != ["origin", "valuation"] or not set(measures) <= set(HELD):
        return None
    if not all(keys.dtypes == "str") or keys.isna().any(axis=None) or any(frame.index.names):
        return None
    origin, valuation = frame["origin"].to_numpy(), frame["valuation"].to_numpy()
    first, last = int(origin.min()), int(valuation.max())
    if (valuation < origin).any() or last - first > limits.YEARS or last > 2200:
        return None
    triangle, names = pd.factorize(names_of(keys))
    at = (origin - first, valuation - origin, triangle)
    shape = [int(index.max()) + 1 for index in at]
    limits.check_cells("DataFrame", *shape)
    repeated = first_repeat(np.ravel_multi_index(at, shape), prod(shape))
    if repeated or np.isinf(frame[measures]).any(axis=None) or measures == ["premium"]:
        return None
    amounts = {measure: np.full(shape, np.nan) for measure in HELD if measure in measures}
    for measure, cells in amounts.items():
        cells[at] = frame[measure]
    keys = keys.iloc[np.unique(triangle, return_index=True)[1]].reset_index(drop=True)
    reading = Reading("DataFrame", "long table", ", ".join(amounts), "cumulative", as_at=str(last))
    triangles = TriangleSet(amounts, first, last, names, keys.rename_axis(columns=None), (reading,))
    return triangles if frame.columns.name == AS_THEY_STAND or not triangles.looks_odd() else None


def from_chainladder(triangle: Any, options: ReadOptions) -> tuple[pd.DataFrame, ReadOptions]:
    """A long table, and the options that the triangle itself settles."""
    if triangle.is_pattern:
        raise InputError("This chainladder.Triangle holds development factors, not amounts.")
    if triangle.is_ultimate and options.as_at is None:
        raise AmbiguousInput(
            "This chainladder.Triangle holds projections. Give the latest valuation as as_at.",
            "as_at",
        )
    triangle = triangle.set_backend("numpy")
    count, _, origins, ages = triangle.shape
    valued = triangle.valuation.to_numpy().reshape(ages, origins).T
    past = (valued <= triangle.valuation_date.to_datetime64()) & (valued < np.datetime64("2200"))
    origin, age = np.nonzero(past & (valued >= triangle.odims[:, None]))
    keys = triangle.index.astype(str)
    keys = keys.drop(columns="Total") if list(keys) == ["Total"] else keys
    frame = keys.iloc[np.repeat(np.arange(count), len(origin))].reset_index(drop=True)
    frame["origin"] = np.tile(triangle.odims[origin], count)
    frame["valuation"] = np.tile(valued[origin, age], count)
    for i, name in enumerate(triangle.columns):
        values = triangle.values[:, i, origin, age].ravel()
        # chainladder stores zero as missing, which is just what a dash leaves open.
        frame[name] = np.where(np.isnan(values), "-", values.astype(object))
    settled: dict[str, Any] = {"key": options.key or tuple(keys)}
    if triangle.is_cumulative is not None and not (options.cumulative or options.incremental):
        settled["cumulative" if triangle.is_cumulative else "incremental"] = True
    return frame, options.model_copy(update=settled)
