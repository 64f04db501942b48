"""From a source to a `TriangleSet`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.data.options import ReadOptions
from cdrtest.data.triangles import Reading, TriangleSet, names_of
from cdrtest.errors import InputError

_NAMES = {
    "AccidentYear": "origin", "DevelopmentYear": "valuation", "development": "valuation",
    "IncurLoss": "booked", "IncurredLosses": "booked", "CumPaidLoss": "paid",
    "EarnedPremNet": "premium",
}  # fmt: skip


def sample_path(name: str) -> Path:
    """A data set that ships with chainladder, found without the slow import."""
    spec = find_spec("chainladder")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent / "utils" / "data" / f"{name.removesuffix('.csv')}.csv"


def load(source: Any, **options: Any) -> TriangleSet:
    """Read the plain long or the Schedule P layout."""
    if isinstance(source, TriangleSet):
        return source
    chosen = ReadOptions.checked(options)
    files: tuple[Path, ...] = ()
    if not isinstance(source, pd.DataFrame):
        files = tuple(map(Path, source if isinstance(source, list | tuple) else [source]))
        source = pd.concat(map(pd.read_csv, files), ignore_index=True)
    frame = source.rename(columns={**_NAMES, "values": chosen.measure or "values"})
    keys = [c for c in frame if frame[c].dtype.kind not in "if"]
    if "BulkLoss" in frame:
        frame["incurred"] = frame["booked"] - frame["BulkLoss"]
        keys = [c for c in ("GRCODE", "LOB") if c in frame]
    measures = [m for m in ("paid", "incurred", "booked", "premium") if m in frame]
    if "origin" not in frame or not measures:
        raise InputError("The table needs origin, valuation or age, and paid or incurred.")
    origin = frame["origin"].to_numpy()
    age = frame["valuation"].to_numpy() - origin if "valuation" in frame else frame["age"] - 1
    group = frame.groupby(keys, sort=False).ngroup() if keys else np.zeros(len(frame), int)
    labels = frame[keys].iloc[np.unique(group, return_index=True)[1]].astype(str)
    amounts = {}
    for measure in measures:
        amounts[measure] = np.full((np.ptp(origin) + 1, age.max() + 1, len(labels)), np.nan)
        amounts[measure][origin - origin.min(), age, group] = frame[measure]
    readings = tuple(Reading(f.name, "long table", ", ".join(measures)) for f in files)
    first, last = int(origin.min()), int((origin + age).max())
    labels = labels.reset_index(drop=True)
    return TriangleSet(amounts, first, last, names_of(labels), labels, readings, files)
