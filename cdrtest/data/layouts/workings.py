"""Telling an actuary's workings from the data that they were made of, by their numbers."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from cdrtest.arrays import Bools, Floats
from cdrtest.data.layouts.candidates import Candidate
from cdrtest.data.layouts.extracts import FLOWS, nearest_first
from cdrtest.data.parse.vocabulary import describe, fold, share_of
from cdrtest.data.shapes import nonzero, restated_cells, trend, typical_size

FEWEST_CELLS = 5
"""Two blocks that agree on fewer cells may do so by chance."""


def pass_over_workings(candidates: list[Candidate]) -> None:
    """Give a reason to each block that is not data, or that repeats another."""
    blocks = {x: x.values for x in candidates if x.values is not None and not x.reason}
    sizes = {each: typical_size(values) for each, values in blocks.items()}
    for each, values in blocks.items():
        if not (each.picked or each.own_title):
            # Without a measure, a block is set against the whole file, and else against its sheet.
            others = [x for x in blocks if x is not each and x.grid.file == each.grid.file]
            others = [x for x in others if not each.measure or x.grid is each.grid]
            each.reason = _unlike_claims(each, values, others, sizes)
    _pass_over_repeats({x: v for x, v in blocks.items() if not x.reason and nonzero(v).any()})


def _unlike_claims(
    block: Candidate, values: Floats, others: list[Candidate], sizes: dict[Candidate, float]
) -> str:
    amounts = values[nonzero(values)]
    if len(amounts) > 2 and np.ptp(amounts) == 0:
        return "its values are all the same, as weights are"
    if not others:
        return ""
    named = bool(block.measure and describe(block.title).name)  # as "Pet" on a sheet of paid
    small = sizes[block] < min(10, max(sizes[x] for x in others) / 20)
    if small and (not named or trend(values[..., None]).falling):
        return "its values are far smaller than the amounts beside it"
    if not named and 0.3 < (amounts < 0).mean() < 0.7:
        return "about half its values are negative, as residuals are"
    if not block.measure and _is_full(values) and any(x.measure for x in others):
        return "it has no title, and is no triangle"
    return ""


def _is_full(values: Floats) -> bool:
    """Whether the youngest origin has as many ages as the oldest."""
    return bool(nonzero(values[-1]).sum() >= max(0.8 * nonzero(values[0]).sum(), 3))


def _pass_over_repeats(blocks: dict[Candidate, Floats]) -> None:
    def merit(each: Candidate) -> tuple[int, ...]:
        values = blocks[each]
        plain = (not each.unlabelled, not _is_full(values), not each.fault)
        form = each.content.form if each.content else None
        builds_up = form != "incremental" and not trend(values[..., None]).falling
        cells = int(np.isfinite(values).sum() if form == "incremental" else nonzero(values).sum())
        oldest = int(nonzero(values).any(axis=1).sum())
        return each.picked, bool(each.measure), *plain, oldest, builds_up, cells, each.own_title

    # All that is made of a triangle keeps the first amount of its oldest or youngest origin.
    by_corner: dict[str, list[Candidate]] = defaultdict(list)
    corners = {}
    for each, values in blocks.items():
        rows = values[nonzero(values).any(axis=1)]
        corners[each] = {f"{row[nonzero(row)][0]:.3g}" for row in (rows[0], rows[-1])}
        for corner in corners[each]:
            by_corner[corner].append(each)
    alike = {x for group in by_corner.values() if len(group) > 1 for x in group}
    kept: dict[Candidate, None] = {}
    copies = []
    for each in sorted((x for x in blocks if x in alike), key=merit, reverse=True):
        for base in (x for x in kept if corners[x] & corners[each] and _may_repeat(each, x)):
            each.reason = _relation(each, base, blocks[each], blocks[base])
            if each.reason:
                break
        if not each.reason:
            kept[each] = None
        elif each.own_title and each.grid is not base.grid and _same(blocks[each], blocks[base]):
            copies.append(each)
    # A copy of paid is needed where it stands beside incurred that is no copy.
    needed = {id(x.grid) for x in blocks if x.measure and not x.reason}
    for each in copies:
        if id(each.grid) in needed:
            each.reason = ""


def _may_repeat(block: Candidate, base: Candidate) -> bool:
    shares = {share_of(" ".join(nearest_first(each.context)))[0] for each in (block, base)}
    differ = len(shares) > 1 and shares != {"", "gross"}
    return not (block.picked or differ) and block.measure in (None, base.measure)


def _same(one: Floats, other: Floats) -> bool:
    return one.shape == other.shape and np.allclose(one, other, equal_nan=True)


def _relation(block: Candidate, base: Candidate, values: Floats, source: Floats) -> str:
    """How the block comes from the base, if it does."""
    place = base.place
    shape = max(len(values), len(source)), max(values.shape[1], source.shape[1])
    values, source = _padded(values, shape), _padded(source, shape)
    known = np.logical_or.accumulate(nonzero(source)[:, ::-1], axis=1)[:, ::-1]
    totals = np.where(known, np.nancumsum(source, axis=1), np.nan)
    further = (nonzero(values) & ~known).any()
    if further and _agree(values, totals, known) and not _is_full(values):
        further = (nonzero(np.diff(values, prepend=0)) & ~known).any()  # nil movements end a row
    if further and not _is_full(values[nonzero(values).any(axis=1)]):
        return ""
    projected = ", with projections" if further else ""
    if _agree(values, source, known):
        titles = [fold(describe(each.title).name) for each in (block, base)]
        # A copy under a name of its own is reported with the sums and copies of the study.
        apart = block.grid.file != base.grid.file or (block.own_title and titles[0] != titles[1])
        return "" if apart and _same(values, source) else f"it repeats {place}{projected}"
    if _agree(values, np.diff(source, prepend=0), known):
        return f"it holds the increments of {place}{projected}"
    if _agree(values, totals, known):
        _mark_incremental(base)
        return f"it holds the running totals of {place}{projected}"
    both = nonzero(values) & known
    if both.sum() < nonzero(source).sum() - 2 and _agree(values, source, known, 0.8):
        first = base.extracts[0].origins.values if base.extracts else np.arange(1, shape[0] + 1)
        cells = restated_cells(values, source, int(first[0]) if first[0] < 2200 else 1)
        return f"it is an earlier version of {place}, which restates {cells}"
    latest = known & (np.diff(known, append=False) != 0)
    sums = np.nancumsum(values, axis=1)
    fitted = any(_agree(x, y, latest) for x in (values, sums) for y in (source, totals))
    if fitted and not block.own_title and block.grid.file == base.grid.file:
        return f"it is fitted to the latest diagonal of {place}"
    return ""


def _padded(values: Floats, shape: tuple[int, int]) -> Floats:
    padded = np.full(shape, np.nan)
    padded[: len(values), : values.shape[1]] = np.where(np.isfinite(values), values, np.nan)
    return padded


def _agree(values: Floats, expected: Floats, cells: Bools, share: float = 1.0) -> bool:
    cells = cells & nonzero(values) & np.isfinite(expected)
    rounding = 2 if typical_size(expected) > 100 else 0
    same = np.isclose(values[cells], expected[cells], rtol=1e-4, atol=rounding)
    # Every form of a triangle has the same first column.
    return bool(len(same) >= FEWEST_CELLS and cells[:, 1:].any() and same.mean() >= share)


def _mark_incremental(block: Candidate) -> None:
    if not block.extracts:
        return
    amounts = block.extracts[0].amounts
    content, values = amounts[0]
    if content.measure in (None, *FLOWS) and content.form is None:
        amounts[0] = (replace(content, form="incremental", form_is_sure=True), values)
