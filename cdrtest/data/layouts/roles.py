"""Which column of a long table is the origin, the age, an amount or a key."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from cdrtest.arrays import Bools, Ints
from cdrtest.data.layouts.extracts import FLOWS, Content, content_of, key_codes, named
from cdrtest.data.layouts.table import Table, blank
from cdrtest.data.parse.codes import combine, distinct
from cdrtest.data.parse.labels import label
from cdrtest.data.parse.numbers import Cells, is_error, is_number, text_of
from cdrtest.data.parse.vocabulary import MEASURES, TIMES, UNITS, describe, fold
from cdrtest.data.questions import AmbiguousInput
from cdrtest.options.reading import ReadOptions


@dataclass(frozen=True)
class Times:
    origin: list[str]
    development: list[str]
    claim: str | None


def time_columns(headings: Sequence[str], options: ReadOptions, source: str) -> Times:
    """The columns that give origin and development. Either list may be empty."""
    given = {fold(name): role for role, name in options.named()}
    given |= dict.fromkeys(map(fold, options.key), "key")
    found: dict[str, list[str]] = {}
    for heading in headings:
        role = f"given {given[fold(heading)]}" if fold(heading) in given else _time_role(heading)
        found.setdefault(role, []).append(heading)

    def first(*roles: str) -> list[str]:
        return next((found.pop(role) for role in roles if role in found), [])

    rival = found.get("underwriting") if "origin" in found and "given origin" not in found else None
    origin = first("given origin", "origin", "underwriting", "notice", "year")
    development = first("given valuation", "given age")
    if not development:
        development = first("payment", "valuation") + first("development")
    development = development or first("year", "period", "notice")
    origin = origin or first("period")
    if rival and development and "year" in describe(rival[0]).tags:
        raise AmbiguousInput(
            f"{source}: the origin could be '{origin[0]}' or '{rival[0]}'. "
            f"Choose, as in --column origin='{origin[0]}'.",
            "column",
        )
    return Times(origin, development, next(iter(first("given claim", "claim")), None))


def _time_role(heading: str) -> str:
    meaning = describe(heading)
    tags = meaning.tags
    if "claim" in tags or fold(heading) == "claim":
        return "claim"
    timed = bool(tags & UNITS)
    if tags & {
        "amount",
        "premium",
        "key",
        "code",
        "other",
        "count",
        "cumulative",
        "incremental",
        "total",
    }:
        return ""
    if tags & set(MEASURES):
        return "payment" if timed and "paid" in tags and not tags & TIMES else ""
    for role in ("development", "origin", "underwriting", "valuation", "notice"):
        if role in tags and (timed or meaning.plain):
            return role if timed or role not in ("underwriting", "notice") else ""
    return "" if not (timed and meaning.plain) else "year" if "year" in tags else "period"


def _numeric(cells: Cells) -> bool:
    """Whether the column is one of numbers, judged on a spread of its filled cells."""
    if cells.dtype.kind != "O":
        return not blank(cells[:1]).all() or not blank(cells).all()
    spread = cells[:: len(cells) // 500 + 1]
    sample = [c for c in spread if len(text_of(c)) > 3 or any(map(str.isdigit, text_of(c)))]
    return sum(is_number(c) or is_error(c) for c in sample) > len(sample) / 3


def amount_columns(
    table: Table, free: list[str], titles: list[str]
) -> tuple[list[tuple[Content, str, Bools | None]], str | None]:
    """Each measure with its column and rows, and the column that names each row's measure."""
    options = table.options
    given = {fold(name) for _, name in options.named()}
    free = [name for name in free if fold(name) not in map(fold, options.key)]
    meanings = {name: named(name, options, whole=True) for name in free}
    rivals: dict[str, list[str]] = {}
    for name, meaning in meanings.items():
        measure = meaning.measure
        aside = meaning.tags & {"factor", "projected", "prior", "key", "code"}
        if measure and measure != "other" and not aside and _numeric(table.column(name)):
            rivals.setdefault("incurred" if measure == "reported" else measure, []).append(name)
    # Titles can say how amounts are stated, but the column says what they are.
    general = [title for title in titles if describe(title).measure in (None, *FLOWS)]
    chosen: list[tuple[Content, str, Bools | None]] = []
    for role, names in rivals.items():
        name = _best(role, [n for n in names if fold(n) in given] or names, table)
        plain = options.model_copy(update={"column": {}})
        content = content_of([name, *general], options if fold(name) in given else plain)
        ratio = "ratio" in meanings[name].tags
        if content.form is None and role in FLOWS:
            stated = content_of(general, options)
            content = replace(content, form=stated.form if stated.measure == role else None)
        chosen.append((replace(content, ratio=ratio), name, None))
    if rivals.keys() & set(FLOWS):
        return chosen, None

    unnamed = [n for n in free if not meanings[n].measure and _numeric(table.column(n))]
    unnamed = [n for n in unnamed if not meanings[n].tags & {"key", "code", "claim"}]
    unnamed = [
        n for n in unnamed if meanings[n].tags & {"amount", "filler", "cumulative", "incremental"}
    ] or unnamed
    if len(unnamed) != 1:
        if chosen and not unnamed:
            return chosen, None
        raise AmbiguousInput(
            f"{table.source}: no column is named as paid or incurred amounts. Name one, as in "
            f"--column paid=NAME. The columns are: {', '.join(table.columns)}.",
            "column",
        )
    for kind in (name for name in free if table.column(name).dtype.kind == "O"):
        if by_row := _by_row(table, kind, unnamed[0], titles):
            return chosen + by_row, kind
    content = content_of([unnamed[0], *titles], options)
    return [
        *chosen,
        (replace(content, heading=content.heading or unnamed[0]), unnamed[0], None),
    ], None


def _best(role: str, names: list[str], table: Table) -> str:
    """Of several columns for one measure, the plainest. A tie is for the user to settle."""
    if role == "premium":
        basis = (
            "gross" if any({"gross", "paid"} <= describe(c).tags for c in table.columns) else "net"
        )
        return max(names, key=lambda n: (basis in describe(n).tags, "earned" in describe(n).tags))

    def rank(name: str) -> tuple[bool, ...]:
        meaning = describe(name)
        return (
            "ratio" not in meaning.tags,
            not meaning.name,
            fold(meaning.name) == "total",
            "incremental" not in meaning.tags,
            "cumulative" in meaning.tags,
        )

    best, *tied = (name for name in names if rank(name) == max(map(rank, names)))
    if tied:
        raise AmbiguousInput(
            f"{table.source}: {role} could be '{best}' or '{tied[0]}'. "
            f"Choose, as in --column {role}='{best}'.",
            "column",
        )
    return best


def _by_row(
    table: Table, kind: str, amount: str, titles: list[str]
) -> list[tuple[Content, str, Bools | None]]:
    """The measures, when this column says which each row holds."""
    if len(distinct(table.column(kind))[1]) > 30:
        return []
    codes, values = key_codes(table.column(kind))
    meanings = [named(value, table.options, whole=True) for value in values]
    if not any(meaning.measure in FLOWS for meaning in meanings):
        return []
    chosen: list[tuple[Content, str, Bools | None]] = []
    ignored = [fold(name) for role, name in table.options.named() if role == "ignore"]
    for code, (value, meaning) in enumerate(zip(values, meanings, strict=True)):
        if meaning.measure not in (None, "other"):
            content = content_of([value, amount, *titles], table.options)
            chosen.append((content, amount, codes == code))
        elif fold(value) not in ignored and (table.options.transactions or not meaning.measure):
            raise AmbiguousInput(
                f"{table.place(int((codes == code).argmax()))}: '{value}' under '{kind}' is not a "
                f"known measure. Give --column paid='{value}', --column case='{value}' or "
                f"--column ignore='{value}'.",
                "column",
            )
    return chosen


def key_columns(
    table: Table, free: list[str], cell: Ints | None, steps: int, kind: str | None, first: str
) -> dict[str, tuple[Ints, Cells]]:
    """The columns that tell triangles apart.

    `cell` is each row's origin times `steps` plus its development, or None if rows are summed.
    """
    options = table.options
    ignored = [fold(name) for role, name in options.named() if role == "ignore"]
    keys, sure = {}, set()
    for name in [table.require(key) for key in options.key] or free:
        cells, tags = table.column(name), describe(name).tags
        if options.key or ("key" in tags and "amount" not in tags) or fold(name) == "triangle":
            sure.add(name)
        elif cell is None or "remark" in tags:
            continue
        elif _numeric(cells) and "code" not in tags:
            ahead = table.columns.index(name) < table.columns.index(first)
            if not ahead or tags - {"filler", "name"} or not _codes_like(cells):
                continue
        if fold(name) not in ignored:
            keys[name] = key_codes(cells)
            if not options.key and not any(keys[name][1]):
                del keys[name]
    if cell is None:
        return keys
    if options.as_at is None:
        _refuse_projections(table, keys)
    kinds = [distinct(table.column(kind))[0]] if kind else []
    for name in sorted(keys.keys() - sure, key=lambda n: (-len(keys[n][1]), n)):
        others = [codes for other, (codes, _) in keys.items() if other != name]
        if _is_remark(*keys[name], others, kinds, cell, steps):
            del keys[name]
    if not options.key and any("code" in describe(name).tags for name in keys):
        stems = {describe(n).tags - {"code"} for n in keys if "code" in describe(n).tags}
        keys = {
            n: k
            for n, k in keys.items()
            if "name" not in describe(n).tags or describe(n).tags - {"name"} not in stems
        }
    gaps = [name for name, (codes, texts) in keys.items() if "" in texts and texts[codes[0]]]
    # A pivot table or a merged cell names a segment on its first row only.
    if gaps and any(
        (np.bincount(keys[n][0])[keys[n][1] != ""] * 2 < len(cell) / len(keys[n][1])).all()
        for n in gaps
    ):
        keys |= {name: key_codes(table.column(name), fill=True) for name in gaps}
    return keys


def _codes_like(cells: Cells) -> bool:
    values = distinct(cells)[1]
    return len(values) * 3 <= len(cells) and not any("." in text_of(v) for v in values)


def _is_remark(
    codes: Ints, texts: Cells, others: list[Ints], kinds: list[Ints], cell: Ints, steps: int
) -> bool:
    """Whether a text column would only cut whole triangles into pieces."""
    rows = len(cell)
    if len(texts) == 1:  # The day of the extract names nothing.
        return (found := label(texts[0])) is not None and found.day > 0 and not is_number(texts[0])
    if not texts[codes[0]] and (texts == "")[codes].mean() > 0.5:
        return True
    # More rows than there are cells without the column show at once that it is needed.
    if prod(int(c.max()) + 1 for c in (*others, *kinds, cell)) < rows:
        return False
    group, groups = combine(others, rows)
    if combine([group, *kinds, cell], rows)[1] < rows:
        return False
    origin = cell // steps
    pieces = combine([group, codes], rows)[1]
    strips = combine([group, origin], rows)[1]
    whole = combine([group, origin, codes], rows)[1] == strips
    return pieces > groups and (not whole or "" in texts or pieces == strips)


def _refuse_projections(table: Table, keys: dict[str, tuple[Ints, Cells]]) -> None:
    for name, (codes, texts) in keys.items():
        for code, text in enumerate(texts[:5]):
            if describe(text).plain and "projected" in describe(text).tags:
                raise AmbiguousInput(
                    f"{table.place(int((codes == code).argmax()))}: '{name}' marks this row as "
                    f"'{text}'. Give the latest real valuation with --as-at.",
                    "as_at",
                )
