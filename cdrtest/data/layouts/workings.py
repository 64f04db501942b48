"""Telling an actuary's workings from the data that they were made of, by their numbers."""

from collections import defaultdict
from dataclasses import replace
from itertools import permutations

import numpy as np

from cdrtest.arrays import Bools, Floats
from cdrtest.data.layouts.candidates import Candidate
from cdrtest.data.layouts.extracts import FLOWS, Content, nearest_first
from cdrtest.data.parse.vocabulary import describe, fold, share_of
from cdrtest.data.shapes import nonzero, restated_cells, trend, typical_size

FEWEST_CELLS = 5
"""Two blocks that agree on fewer cells may do so by chance."""


def pass_over_workings(candidates: list[Candidate]) -> None:
    """Give a reason to each block that is not data, or that repeats another."""
    blocks = {x: x.values for x in candidates if x.values is not None and not x.reason}
    _unname_untitled(list(blocks))
    _pass_over_repeats({each: values for each, values in blocks.items() if nonzero(values).any()})
    sizes = {each: typical_size(values) for each, values in blocks.items()}
    in_file, on_sheet = defaultdict(list), defaultdict(list)
    for each in blocks:
        in_file[each.grid.file].append(each)
        on_sheet[id(each.grid)].append(each)
    for each, values in blocks.items():
        # Without a measure, a block is set against the whole file, and else against its sheet.
        near = in_file[each.grid.file]
        if each.measure:
            near = [other for other in on_sheet[id(each.grid)] if other.measure]
        if not (each.picked or each.reason):
            each.reason = _unlike_claims(each, values, [x for x in near if x is not each], sizes)
    live = [each for each in candidates if not each.reason]
    for each in (x for x in live if x in blocks and not x.picked):
        each.reason = _made_of(each, blocks[each], live)


def _unname_untitled(blocks: list[Candidate]) -> None:
    """A title serves the first block under it. A second with no title could be anything."""
    seen = set()
    for each in blocks:
        said = (describe(line) for line in nearest_first(each.context))
        titles = {(m.name, m.measure, "incremental" in m.tags) for m in said if m.name or m.measure}
        form = each.content and each.content.form
        key = (id(each.grid), each.measure, form, frozenset(titles))
        if key in seen and each.block and each.measure and not (each.own_title or each.picked):
            each.content = Content(None, "")
            for extract in each.extracts:
                content, values = extract.amounts[0]
                extract.amounts[0] = (replace(content, measure=None, heading=""), values)
        seen.add(key)


def _unlike_claims(
    block: Candidate, values: Floats, others: list[Candidate], sizes: dict[Candidate, float]
) -> str:
    amounts, size = values[nonzero(values)], sizes[block]
    if len(amounts) > 2 and np.ptp(amounts) == 0 and not block.own_title:
        return "its values are all the same, as weights are"
    largest = max((sizes[each] for each in others), default=0)
    ratio = any(content.ratio for x in block.extracts for content, _ in x.amounts)
    if size < min(3, largest / 5000) and not ratio:
        return "its values are far smaller than the amounts beside it"
    counts = nonzero(values).sum(axis=1)
    if counts[0] < 2 < counts[-1] and (np.diff(counts) >= 0).all() and block.extracts:
        return "it holds only future cells" if nonzero(values[1:, -1]).all() else ""
    if block.own_title or not others:
        return ""
    named = bool(block.measure and describe(block.title).name)  # as "Pet" on a sheet of paid
    if size < min(10, largest / 20) and (not named or trend(values[..., None]).falling):
        return "its values are far smaller than the amounts beside it"
    if not block.measure and 0.3 < (amounts < 0).mean() < 0.7:
        return "about half its values are negative, as residuals are"
    no_triangle = _is_full(values) or len(amounts) < 1.5 * len(values)
    if not block.measure and no_triangle and any(x.measure for x in others):
        return "it has no title, and is no triangle"
    beside_labelled = any(x.grid is block.grid and not x.unlabelled for x in others)
    if block.unlabelled and beside_labelled:
        return "it has no origins, ages or measure, unlike the triangle beside it"
    return ""


def _made_of(block: Candidate, values: Floats, live: list[Candidate]) -> str:
    """Whether the block is adjusted, is cut from a larger table, or is a difference of two."""
    others = [x for x in live if x is not block and x.grid.file == block.grid.file and not x.reason]
    actual = (x for x in others if x.measure == block.measure and not _is_adjusted(x))
    if _is_adjusted(block) and any(_words(each) <= _words(block) for each in actual):
        return "it holds adjusted amounts, and the actual ones are read"
    for table in (x for x in others if x.table and x.values is None and x.extracts):
        extract = table.extracts[0]
        for content, amounts in extract.amounts:
            if block.measure in (None, content.role) and amounts.shape[2] < 50:
                lines = np.moveaxis(extract.by_age(amounts), 2, 0)
                if any(_is_within(values, x) for x in (*lines, np.nansum(lines, axis=0))):
                    return f"it repeats {table.place}"
    named = [x for x in others if x.measure and x.values is not None][:12]
    for one, other in permutations(named, 2) if not block.measure else ():
        assert one.values is not None
        assert other.values is not None
        if one.values.shape == other.values.shape and _is_within(values, one.values - other.values):
            return f"it is {one.place} less {other.place}"
    return ""


def _words(block: Candidate) -> set[str]:
    names = (describe(line).name for line in nearest_first(block.context))
    return {fold(word) for name in names for word in name.split()}


def _is_adjusted(block: Candidate) -> bool:
    return any("adjusted" in describe(line).tags for line in nearest_first(block.context))


def _is_within(values: Floats, whole: Floats) -> bool:
    """Whether these are cells of the whole, or of its running totals."""
    shape = max(len(values), len(whole)), max(values.shape[1], whole.shape[1])
    values, whole = _padded(values, shape), _padded(whole, shape)
    forms = (whole, np.nancumsum(whole, axis=1))
    return any(_agree(values, np.nan_to_num(x), nonzero(values)) for x in forms)


def _is_full(values: Floats) -> bool:
    """Whether the youngest origin has as many ages as the oldest."""
    return bool(nonzero(values[-1]).sum() >= max(0.8 * nonzero(values[0]).sum(), 3))


def _pass_over_repeats(blocks: dict[Candidate, Floats]) -> None:
    def merit(each: Candidate) -> tuple[int, ...]:
        values = blocks[each]
        plain = (not each.unlabelled, not _is_full(values), not each.fault)
        form = each.content.form if each.content else None
        builds_up = form != "incremental" and not trend(values[..., None]).falling
        cells = int(nonzero(values).sum()), int(np.isfinite(values).sum())
        oldest = int(nonzero(values).any(axis=1).sum())
        return each.picked, bool(each.measure), *plain, oldest, builds_up, *cells, each.own_title

    # All that is made of a triangle keeps the first amount of its oldest or youngest origin.
    ranked, corners = list(blocks), np.array([_corners(values) for values in blocks.values()])
    alike = {
        each: [ranked[i] for i in np.flatnonzero(_close(corners, own).any(axis=1))]
        for each, own in zip(blocks, corners, strict=True)
    }
    kept: list[Candidate] = []
    copies = []
    for each in sorted((x for x in blocks if len(alike[x]) > 1), key=merit, reverse=True):
        for base in (x for x in kept if x in alike[each] and _may_repeat(each, x)):
            each.reason = _relation(each, base, blocks[each], blocks[base])
            if each.reason:
                if each.own_title and _same(blocks[each], blocks[base]):
                    copies += [each] if each.grid is not base.grid else []
                break
        else:
            kept.append(each)
    # A copy of paid is needed where it stands beside incurred that is no copy.
    needed = {id(x.grid) for x in blocks if x.measure and not x.reason}
    for each in copies:
        if id(each.grid) in needed:
            each.reason = ""


def _corners(values: Floats) -> list[float]:
    rows = values[nonzero(values).any(axis=1)]
    return [row[nonzero(row)][0] for row in (rows[0], rows[-1])]


def _close(values: Floats, expected: Floats) -> Bools:
    """Equal, but for rounding."""
    size = np.abs(expected)
    return np.abs(values - expected) <= 1e-4 * size + np.where(size > 100, 2, 0)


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
        renamed = block.own_title and all(titles) and titles[0] != titles[1]
        apart = renamed or block.grid.file != base.grid.file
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
