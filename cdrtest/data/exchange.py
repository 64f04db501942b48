"""The chainladder package's triangles and public data."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.errors import InputError, suggest
from cdrtest.options.reading import AmbiguousInput, ReadOptions


def sample_path(name: str) -> Path:
    """A data set that ships with chainladder, found without the slow import."""
    spec = find_spec("chainladder")
    if spec is None or spec.origin is None:
        raise InputError("The public data sets need `pip install chainladder`.")
    samples = {path.stem: path for path in Path(spec.origin).parent.glob("utils/data/*.csv")}
    if name.removesuffix(".csv") not in samples:
        raise InputError(f"chainladder has no data set '{name}'. {suggest(name, sorted(samples))}")
    return samples[name.removesuffix(".csv")]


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
