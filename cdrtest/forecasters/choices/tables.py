"""Read the user's own factors and prior loss ratios from a file or a DataFrame."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cdrtest.data import read_table
from cdrtest.data.layouts.table import Table
from cdrtest.data.parse.labels import label
from cdrtest.data.parse.vocabulary import fold
from cdrtest.errors import InputError
from cdrtest.options.method import LARGEST_TAIL, Method
from cdrtest.options.method_rows import LossRatio, OwnFactor

TO_ULTIMATE = ("cdf", "selected cdf", "cumulative factor", "factor to ultimate", "to ultimate")
REMARKS = ("note", "notes", "comment", "comments", "rationale", "reason")
HEADINGS = {
    "segment": ("segment", "triangle", "line", "line of business", "lob", "class"),
    "basis": ("basis", "measure"),
    "valuation": ("valuation", "valuation year", "valuation date", "as at", "year end", "year"),
    "origin": ("origin", "origin year", "accident year", "underwriting year", "ay", "uy", "year"),
    "age": ("age", "from age", "development", "development year", "dev", "step"),
    "factor": ("factor", "selected factor", "selected", "ldf", "link ratio", *TO_ULTIMATE),
    "loss_ratio": ("loss ratio", "prior loss ratio", "expected loss ratio", "prior", "elr", "ielr"),
}
FACTOR_ROLES = ("segment", "basis", "valuation", "age", "factor")
RATIO_ROLES = ("segment", "basis", "origin", "valuation", "loss_ratio")
STEP = re.compile(
    r"((?P<start>\d{1,4})(\.0)?(\s*(-|–|:|/|to)\s*(\d+)?|$))?(?P<onward>tail( factor)?|ult\w*\.?)?",
    re.IGNORECASE,
)
Row = TypeVar("Row", LossRatio, OwnFactor)


def with_tables_read(method: Method) -> Method:
    """The same method with rows in place of files and DataFrames, so that it can be stored."""
    read: dict[str, Any] = {}
    if isinstance(method.factors, Path | pd.DataFrame):
        read["factors"] = _factors(_table(method.factors, FACTOR_ROLES))
    if isinstance(method.loss_ratio, Path | pd.DataFrame):
        read["loss_ratio"] = _loss_ratios(_table(method.loss_ratio, RATIO_ROLES))
    return method.model_copy(update=read) if read else method


def factor_rows(method: Method) -> Sequence[OwnFactor]:
    rows = with_tables_read(method).factors
    return rows if isinstance(rows, tuple) else ()


def loss_ratio_rows(method: Method) -> list[LossRatio]:
    """Wherever they were given: as one number, in a table or among a segment's choices."""
    given = with_tables_read(method).loss_ratio
    rows = [LossRatio(loss_ratio=given)] if isinstance(given, float) else []
    rows += given if isinstance(given, tuple) else ()
    return rows + [
        LossRatio(segment=rule.segment, basis=rule.basis, loss_ratio=rule.loss_ratio)
        for rule in method.by_segment
        if rule.loss_ratio is not None
    ]


def _table(source: Path | pd.DataFrame, roles: Sequence[str]) -> Table:
    return read_table(source, expect=[heading for role in roles for heading in HEADINGS[role]])


def _roles(table: Table, roles: Sequence[str]) -> dict[str, str]:
    """The heading of each role that has a column."""
    found: dict[str, str] = {}
    for role in roles:
        for heading in HEADINGS[role]:
            if (column := table.find(heading)) and column not in found.values():
                found.setdefault(role, column)
    return found


def _records(
    table: Table, roles: Mapping[str, str], value: str, across: str
) -> Iterator[tuple[int, dict[str, Any]]]:
    """A record for each number, with its row. With no `value` column, headings give `across`."""
    labels = {role: table.texts(heading) for role, heading in roles.items() if role != value}
    others = [h for h in table.columns if h not in roles.values() and fold(h) not in REMARKS]
    if value in roles and others:
        allowed = FACTOR_ROLES if value == "factor" else RATIO_ROLES
        raise InputError(
            f"{table.source}: the column '{others[0]}' has no meaning here. "
            f"Remove it, or name it one of: {', '.join(allowed)}."
        )
    for heading in [roles[value]] if value in roles else others:
        numbers = table.numbers(heading)
        for row in np.flatnonzero(~np.isnan(numbers)).tolist():
            record = {role: texts[row] for role, texts in labels.items() if texts[row]}
            record |= (
                {value: numbers[row]} if value in roles else {value: numbers[row], across: heading}
            )
            if "basis" in record:
                record["basis"] = record["basis"].lower()
            for role in record.keys() & {"valuation", "origin"}:
                record[role] = _year(record[role])
            yield row, record


def _year(text: str) -> int | str:
    """Text that names no year is left for the row's check to refuse."""
    found = label(text)
    if found and found.kind == "dated":
        return found.date().year
    return found.value if found and found.kind == "year" else text


def _checked(
    table: Table, kind: type[Row], records: Sequence[tuple[int, dict[str, Any]]], value: str
) -> tuple[Row, ...]:
    rows: dict[tuple[str, ...], Row] = {}
    for at, record in records:
        row = kind.checked(record, table.place(at))
        key = tuple(str(held).removesuffix("-ult") for name, held in row if held and name != value)
        if rows.setdefault(key, row) != row:
            same = ", ".join(key) or "all triangles"
            raise InputError(f"{table.place(at)}: a second {value} for {same}. Keep one.")
    if not rows:
        raise InputError(f"{table.source}: there is no {value}. Add a column of that name.")
    return tuple(rows.values())


def _loss_ratios(table: Table) -> tuple[LossRatio, ...]:
    """A row a ratio; or a row an origin and a column a segment; or the reverse."""
    roles = _roles(table, RATIO_ROLES)
    records = _records(table, roles, "loss_ratio", "segment" if "origin" in roles else "origin")
    return _checked(table, LossRatio, list(records), "loss_ratio")


def _factors(table: Table) -> tuple[OwnFactor, ...]:
    """A row a factor; or a column an age; or a row an age and a column a segment."""
    roles = _roles(table, FACTOR_ROLES)
    records = list(_records(table, roles, "factor", "segment" if "age" in roles else "age"))
    steps = [_step(table, at, record.get("age", "")) for at, record in records]
    starts = [int(step["start"]) for step in steps if step["start"]]
    in_months = any(starts) and all(start % 12 == 0 for start in starts)
    cumulative = fold(roles.get("factor", "")) in map(fold, TO_ULTIMATE)
    for (at, record), step in zip(records, steps, strict=True):
        record["age"] = "tail"
        if step["start"]:
            age = int(step["start"]) // (12 if in_months else 1) + (0 in starts)
            record["age"] = f"{age}-ult" if step["onward"] or cumulative else age
        last = not step["start"] or int(step["start"]) == max(starts)
        if step["onward"] and last and record["factor"] >= LARGEST_TAIL:
            raise InputError(f"{table.place(at)}: write a tail of 102% as 1.02.")
    return _checked(table, OwnFactor, records, "factor")


def _step(table: Table, row: int, text: str) -> re.Match[str]:
    if text and (found := STEP.fullmatch(text)):
        return found
    raise InputError(
        f"{table.place(row)}: '{text}' is not an age. Give the age at which each step starts, "
        "as 1, 1-2 or 12-24, or tail."
    )
