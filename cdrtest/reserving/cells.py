"""The cells that are known at a valuation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cdrtest.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Cells:
    """One column an age, each shaped (origin, triangle) and ending at the opening diagonal.

    Origins and ages count from 0, and `diagonal` is their sum on the opening diagonal. A column
    has no row for a later cell, so nothing that is given `Cells` can look ahead.
    """

    columns: tuple[Floats, ...]
    diagonal: int

    @classmethod
    def cut(cls, amounts: Floats, diagonal: int) -> "Cells":
        """From amounts shaped (origin, age, triangle). Before the first origin nothing is known."""
        ages = max(min(amounts.shape[1], diagonal + 1), 1)
        return cls(tuple(amounts[: max(diagonal + 1 - j, 0), j] for j in range(ages)), diagonal)

    def year_before(self) -> "Cells":
        kept = self.columns[: max(self.diagonal, 1)]
        return Cells(
            tuple(c[: max(self.diagonal - j, 0)] for j, c in enumerate(kept)), self.diagonal - 1
        )

    def select(self, triangles: Ints) -> "Cells":
        return Cells(tuple(c.take(triangles, axis=1) for c in self.columns), self.diagonal)

    @cached_property
    def latest(self) -> Floats:
        """The opening diagonal, shaped (age, triangle); NaN where it has no cell."""
        latest = np.full((len(self.columns), self.columns[0].shape[1]), np.nan)
        for age, column in enumerate(self.columns):
            if 0 <= self.diagonal - age < len(column):
                latest[age] = column[-1]
        return latest

    def following(self, closing: "Cells") -> Floats:
        """The cell of `closing` that follows each cell of `latest`."""
        following = np.full_like(self.latest, np.nan)
        following[: len(closing.latest) - 1] = closing.latest[1:]
        return following

    def extent(self) -> tuple[Ints, Ints]:
        """The number of origins and the greatest age observed, both from the first business on."""
        seen = [column == column for column in self.columns]
        observed = np.zeros_like(seen[0])
        started = np.zeros_like(seen[0])
        for column, known in zip(self.columns, seen, strict=True):
            observed[: len(column)] |= known
            if not started[:1].all():
                started[: len(column)] |= known & (column != 0)
        for origin in range(1, len(started)):
            started[origin] |= started[origin - 1]
        reached = np.array([(known & started[: len(known)]).any(axis=0) for known in seen])
        ages = np.arange(len(seen), dtype=np.int16)[:, None]
        return (observed & started).sum(axis=0), (reached * ages).max(axis=0).astype(np.intp)
