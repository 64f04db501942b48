"""Many triangles as dense arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.arrays import Bools, Floats, Ints
from cdrtest.data.parse.vocabulary import is_total
from cdrtest.errors import InputError, suggest

UNKEYED = "all"
"""The name of a triangle that has no keys."""


@dataclass(frozen=True)
class Reading:
    """How one table or block was read, in words. What was not read has layout `passed over`."""

    source: str
    layout: str
    measures: str = ""
    amounts: str = ""
    time_axis: str = ""
    as_at: str = ""
    notes: tuple[str, ...] = ()
    """What was passed over, and each further choice."""
    triangles: str = ""


@dataclass(frozen=True, eq=False)
class TriangleSet:
    """Cumulative amounts by measure, each shaped (origin, age, triangle) and C-contiguous.

    Origins are consecutive years from `first_origin`. Index 0 on the age axis is age 1, so a
    cell's valuation is `first_origin + origin index + age index`. NaN is unknown or future;
    zero is an observation. The measures are any of paid, incurred, booked and premium.
    """

    amounts: Mapping[str, Floats]
    first_origin: int
    last_valuation: int
    """The latest year in which any triangle has an observed cell."""
    names: pd.Index
    """One unique name a triangle: its key values joined by `/`."""
    keys: pd.DataFrame
    """One row a triangle and one text column a key. There may be no columns."""
    readings: tuple[Reading, ...] = ()
    files: tuple[Path, ...] = ()

    def __len__(self) -> int:
        return len(self.names)

    def observed(self) -> Bools:
        """The cells that hold a claims amount. Premium alone observes nothing."""
        seen: Bools = np.logical_or.reduce(
            [~np.isnan(cells) for measure, cells in self.amounts.items() if measure != "premium"]
        )
        return seen

    def valuations(self) -> Ints:
        """The valuation year of each cell, shaped (origin, age)."""
        origins, ages, _ = next(iter(self.amounts.values())).shape
        return self.first_origin + np.add.outer(np.arange(origins), np.arange(ages))

    def select(self, which: Bools | Ints | Sequence[int] | pd.Series) -> "TriangleSet":
        """The triangles at these positions, or where this mask is true, on the same axes."""
        chosen = np.arange(len(self))[np.asarray(which) if len(which) else []]
        return self._with(
            {measure: cells.take(chosen, axis=2) for measure, cells in self.amounts.items()},
            names=self.names[chosen],
            keys=self.keys.iloc[chosen].reset_index(drop=True),
        )

    def until(self, valuation: int) -> "TriangleSet":
        """What was known at this valuation. Later origins and ages leave the axes."""
        span = valuation - self.first_origin + 1
        if span < 1:
            raise InputError(f"Nothing is known at {valuation}: data start in {self.first_origin}.")
        known = self.valuations()[:span, :span, None] <= valuation
        return self._with(
            {m: np.where(known, cells[:span, :span], np.nan) for m, cells in self.amounts.items()}
        )

    def total_by(self, keys: Sequence[str]) -> "TriangleSet":
        """Sums over the triangles that share these keys.

        A cell is unknown when any line that has its origin lacks it. A line adds nothing to an
        origin for which it holds no claims at all, as before it started or once in run-off.
        One that is called Total is left out of a sum with others.
        """
        for key in keys:
            if key not in self.keys:
                raise InputError(f"There is no key '{key}'. {suggest(key, self.keys.columns)}")
        group, names = pd.factorize(names_of(self.keys[list(keys)]))
        summed = self.keys.drop(columns=list(keys)).to_numpy(object)
        codes, words = pd.factorize(summed.ravel())
        marks = np.array([is_total(word) for word in words], bool)
        again: Bools = np.logical_or.reduce(marks[codes].reshape(summed.shape), axis=1)
        lines = np.flatnonzero(~again | ~np.isin(group, group[~again]))
        order = lines[np.argsort(group[lines], kind="stable")]
        starts = np.searchsorted(group[order], np.arange(len(names)))
        written = np.logical_or.reduce(self.observed()[..., order], axis=1, keepdims=True)
        totals = {}
        for measure, cells in self.amounts.items():
            total = np.add.reduceat(np.where(written, cells[..., order], 0.0), starts, axis=2)
            total = np.where(np.logical_or.reduceat(written, starts, axis=2), total, np.nan)
            totals[measure] = np.ascontiguousarray(total)
        labels = self.keys[list(keys)].iloc[order[starts]].reset_index(drop=True)
        return self._with(totals, names=names, keys=labels)

    def cells(self) -> pd.DataFrame:
        """One row an observed cell: triangle, origin, age and the measures."""
        triangle, origin, age = np.nonzero(self.observed().transpose(2, 0, 1))
        amounts = {m: cells[origin, age, triangle] for m, cells in self.amounts.items()}
        labels = {"triangle": self.names[triangle], "origin": origin + self.first_origin}
        return pd.DataFrame({**labels, "age": age + 1, **amounts})

    def to_frame(self) -> pd.DataFrame:
        """The plain long layout: keys, origin, valuation and the measures."""
        cells = self.cells()
        keys = self.keys.iloc[self.names.get_indexer(pd.Index(cells.pop("triangle")))]
        cells["age"] += cells["origin"] - 1
        cells = cells.rename(columns={"age": "valuation"})
        frame = pd.concat([keys.reset_index(drop=True), cells], axis=1)
        frame.attrs["cdrtest"] = _fingerprint(frame)
        return frame

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> "TriangleSet | None":
        """The set that `to_frame` made this of. None for any other frame, or once it is edited."""
        if "cdrtest" not in frame.attrs or frame.attrs["cdrtest"] != _fingerprint(frame):
            return None
        split = list(frame).index("valuation") - 1
        keys, origin = frame.iloc[:, :split], frame.iloc[:, split].to_numpy()
        triangle, names = pd.factorize(names_of(keys))
        first, last = int(origin.min()), int(frame["valuation"].max())
        at = (origin - first, frame["valuation"].to_numpy() - origin, triangle)
        amounts = {}
        for measure, values in frame.iloc[:, split + 2 :].items():
            amounts[str(measure)] = np.full([index.max() + 1 for index in at], np.nan)
            amounts[str(measure)][at] = values
        keys = keys.iloc[np.unique(triangle, return_index=True)[1]].reset_index(drop=True)
        reading = Reading("DataFrame", "long table", ", ".join(amounts), "cumulative (as exported)")
        return cls(amounts, first, last, names, keys, (replace(reading, as_at=str(last)),))

    def to_chainladder(self) -> Any:
        """A cumulative `chainladder.Triangle`. That package stores zero as missing."""
        import chainladder

        frame = self.to_frame()
        for column, day in (("origin", "01-01"), ("valuation", "12-31")):
            # Origins numbered from 1 are no dates, so they count from 2001.
            years = frame[column] + (2000 if self.first_origin < 1000 else 0)
            frame[column] = pd.to_datetime(years.astype(str) + f"-{day}")
        return chainladder.Triangle(
            frame,
            origin="origin",
            development="valuation",
            columns=list(self.amounts),
            index=list(self.keys.columns) or None,
            cumulative=True,
        )

    def _with(self, amounts: Mapping[str, Floats], **changes: Any) -> "TriangleSet":
        changed = replace(self, amounts=amounts, **changes)
        seen = changed.valuations()[changed.observed().any(axis=2)]
        return replace(changed, last_valuation=int(seen.max(initial=self.first_origin)))


def _fingerprint(frame: pd.DataFrame) -> list[object]:
    """pandas hands `attrs` on to a frame's differences too, so a mere flag would not do."""
    return [*frame, int(pd.util.hash_pandas_object(frame, index=False).sum())]


def names_of(keys: pd.DataFrame) -> pd.Index:
    """The name for each row of keys."""
    if keys.shape[1] == 1:
        names = keys.iloc[:, 0].tolist()
    else:
        names = [
            "/".join(filter(None, row))
            for row in zip(*keys.to_numpy(object).T.tolist(), strict=True)
        ]
        names = names or [""] * len(keys)
    return pd.Index([name or UNKEYED for name in names], dtype=str)
