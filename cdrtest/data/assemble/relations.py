"""Which of a few triangles are copies, multiples or sums of the others, by their numbers alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cdrtest.arrays import Bools, Floats, Ints

FEWEST_CELLS = 15
"""Agreement on fewer non-zero cells could be chance."""
AGREEING_SHARE = 0.8
"""A total with a few mistyped or restated cells is still a total."""
TOLERANCE = 1e-4
"""Of the cell, on top of what rounding explains."""
MOST_ROUNDING = 0.02
"""Amounts so small that rounding moves them by more than this share prove nothing."""


@dataclass(frozen=True)
class Difference:
    """How many cells differ from what the other triangles give, and the one that differs most."""

    cells: int
    measure: str
    origin: int
    age: int
    amount: float
    expected: float


@dataclass(frozen=True)
class Copy:
    """A triangle that holds no claims of its own. Triangles are given by position."""

    triangle: int
    kind: Literal["copy", "multiple", "sum"]
    parts: tuple[int, ...]
    """The triangles that it repeats."""
    factor: float = 1.0
    beside: tuple[int, ...] = ()
    """Others that make up the sum with it, where the same claims are split in two ways."""
    difference: Difference | None = None


class Lines:
    """Some triangles on common axes, shaped (triangle, measure, origin, age)."""

    def __init__(self, cells: Floats, positions: Ints, measures: Sequence[str], first: int) -> None:
        self.positions, self.measures, self.first_origin = positions, measures, first
        self.shape = cells.shape[1:]
        self.cells = cells.reshape(len(cells), len(measures), -1)
        self.known = ~np.isnan(self.cells)
        # A line adds nothing to a sum before it starts.
        self.amounts = np.where(self.known, self.cells, 0)
        self.units = _rounding_units(self.amounts.reshape(len(cells), -1))

    def copies(self, last: Ints) -> list[Copy]:
        """Of two that repeat each other, the one kept has the lower `last`, then the more cells."""
        found: list[Copy] = []
        weights = np.zeros(len(self.cells))  # 1 for each line kept so far, plus its multiples
        kept = np.count_nonzero(self.amounts, axis=(1, 2)) > 0
        for line in np.lexsort((-self.known.sum(axis=(1, 2)), last)):
            pair = (
                self._multiple(line, np.flatnonzero(kept & (weights != 0))) if kept[line] else None
            )
            if pair:
                base, copy = pair
                found.append(copy)
                weights[base] += copy.factor
                kept[line] = False
            else:
                weights[line] = 1
        return found + list(self._sums(kept, weights))

    def total(self, line: int, parts: Ints) -> Copy:
        """The line as the sum of these parts, whether or not the numbers agree."""
        difference = self._difference(line, *self._added(line, parts))
        return Copy(self._at([line])[0], "sum", self._at(parts), difference=difference)

    def is_sum(self, line: int, parts: Ints) -> bool:
        return bool(self._agrees(line, *self._added(line, parts))[0])

    def _added(self, line: int, parts: Ints) -> tuple[Floats, Floats]:
        return self._combined(line, np.isin([np.arange(len(self.cells))], parts).astype(float))

    def _multiple(self, line: int, bases: Ints) -> tuple[int, Copy] | None:
        """The first of `bases` that the line is a multiple of."""
        if not len(bases):
            return None
        base_cells = self.cells[bases]
        usable = self.known[line] & (self.amounts[bases] != 0)
        weighed = np.where(usable, np.sign(self.amounts[bases]), 0)
        volume = (weighed * self.amounts[bases]).sum(axis=(1, 2))
        ratio = (weighed * self.amounts[line]).sum(axis=(1, 2)) / np.maximum(volume, 1e-300)
        for factors in (np.ones(len(bases)), ratio):
            expected = base_cells * factors[:, None, None]
            rounding = self.units[line] + np.abs(factors) * self.units[bases]
            for k in np.flatnonzero(self._agrees(line, expected, rounding))[:1]:
                return int(bases[k]), Copy(
                    self._at([line])[0],
                    "copy" if factors[k] == 1 else "multiple",
                    self._at(bases[[k]]),
                    float(factors[k]),
                    difference=self._difference(line, expected[[k]], rounding[[k]]),
                )
        return None

    def _sums(self, kept: Bools, weights: Floats) -> Iterator[Copy]:
        """From the smallest line up, so that a subtotal is found before the total that holds it."""
        independent: list[int] = []
        lines = np.flatnonzero(kept)
        for line in lines[np.argsort(np.abs(self.amounts[lines]).sum(axis=(1, 2)), kind="stable")]:
            signs = np.vstack([_neighbours(line, kept), self._fitted(line, independent, weights)])
            signs = signs[np.count_nonzero(signs, axis=1) > 1]
            expected, rounding = self._combined(line, signs)
            agreeing = np.flatnonzero(self._agrees(line, expected, rounding))
            if not len(agreeing):
                independent.append(line)
                continue
            error = np.nansum(np.abs(self.cells[line] - expected[agreeing]), axis=(1, 2))
            # A line smaller than the rounding can be fitted with either sign, so plain sums win.
            best = agreeing[np.lexsort((error, (signs[agreeing] < 0).any(axis=1)))[0]]
            difference = self._difference(line, expected[[best]], rounding[[best]])
            parts = np.flatnonzero(signs[best] > 0)
            whole = np.append(line, np.flatnonzero(signs[best] < 0))
            # With a negative sign, two sets of lines hold the same claims. The finer one is kept.
            if not kept[parts].all():
                left_out = whole[:1]
            elif len(parts) < len(whole) and kept[whole].all():
                whole, parts, difference = parts, np.sort(whole), None
                left_out = whole
            else:
                left_out = whole[kept[whole]]
            for each in left_out:
                beside = self._at(whole[whole != each])
                if beside:
                    yield Copy(self._at([each])[0], "sum", self._at(parts), beside=beside)
                elif each == line:
                    yield Copy(self._at([line])[0], "sum", self._at(parts), difference=difference)
                else:
                    yield self.total(each, parts)
            kept[left_out] = False

    def _fitted(self, line: int, others: Sequence[int], weights: Floats) -> Floats:
        """Least squares on each measure and on all, with each line taken whole or not at all."""
        count = len(self.measures)
        candidates = np.zeros((count + 1, len(self.cells)))
        for row, measures in enumerate([*np.eye(count, dtype=bool), np.ones(count, bool)]):
            cells = self.known[line] & measures[:, None]
            if 1 < len(others) < cells.sum():
                fit = np.linalg.lstsq(self.amounts[others][:, cells].T, self.amounts[line][cells])
                choices = np.array(np.broadcast_arrays(0, 1, -1, weights[others]))
                nearest = np.abs(choices - fit[0]).argmin(axis=0)
                candidates[row, others] = np.choose(nearest, choices)
        return np.vstack([candidates, candidates.clip(0)])

    def _combined(self, line: int, signs: Floats) -> tuple[Floats, Floats]:
        """The cells that each row of signs gives, and the gap that rounding could explain."""
        cells = np.tensordot(signs, self.amounts, 1)
        known = np.tensordot(np.abs(signs), self.known, 1) > 0
        return np.where(known, cells, np.nan), self.units[line] + np.abs(signs) @ self.units

    def _agrees(self, line: int, expected: Floats, rounding: Floats) -> Bools:
        """For each candidate, whether the line matches it on some measure."""
        size, gap = np.abs(self.cells[line]), np.abs(self.cells[line] - expected)
        allowed = TOLERANCE * size + np.minimum(rounding[:, None, None], MOST_ROUNDING * size)
        matching = ((gap <= allowed) & (size > 0)).sum(axis=2)
        compared = (size + np.abs(expected) > 0).sum(axis=2)
        agrees: Bools = (matching >= np.maximum(FEWEST_CELLS, AGREEING_SHARE * compared)).any(
            axis=1
        )
        return agrees

    def _difference(self, line: int, expected: Floats, rounding: Floats) -> Difference | None:
        cells = self.cells[line]
        gap = np.abs(cells - expected[0])
        differs = gap > TOLERANCE * np.abs(cells) + rounding[0]
        if not differs.any():
            return None
        worst = np.where(differs, gap, 0).argmax()
        measure, origin, age = map(int, np.unravel_index(worst, self.shape))
        place = self.measures[measure], self.first_origin + origin, age + 1
        return Difference(int(differs.sum()), *place, cells.flat[worst], expected.flat[worst])

    def _at(self, lines: Sequence[int] | Ints) -> tuple[int, ...]:
        return tuple(self.positions[list(lines)].tolist())


def _neighbours(line: int, kept: Bools) -> Floats:
    """All the other lines, and each run of them just before or after this one in the file.

    Least squares misses these where a cell is mistyped, or where lines outnumber cells.
    """
    at = np.arange(len(kept))
    runs = (at >= np.minimum(at, line)[:, None]) & (at <= np.maximum(at, line)[:, None])
    return np.where(np.vstack([runs[kept], kept]) & kept & (at != line), 1.0, 0.0)


def _rounding_units(amounts: Floats) -> Floats:
    """For each row, the greatest power of ten that divides all of it, or 0 if under a cent."""
    units = np.zeros(len(amounts))
    for unit in 10.0 ** np.arange(-2, 7):
        whole = (np.abs(amounts / unit - np.round(amounts / unit)) < 1e-4).all(axis=1)
        units[whole & (np.abs(amounts).max(axis=1) >= unit)] = unit
    return units
