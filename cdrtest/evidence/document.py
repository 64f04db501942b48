"""The one document that is rendered as HTML, PDF and Markdown. All its text is plain text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

VERDICT_TINTS = {
    **dict.fromkeys(("fail", "red"), "#f7cfb4"),
    "amber": "#fbeab0",
    "inconclusive": "#e4e6ea",
    **dict.fromkeys(("pass", "green"), "#c2e8dc"),
}
BLANK = "–"
Format = Callable[[Any], str]


@dataclass(frozen=True)
class Heading:
    text: str
    kind: str = "heading"


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""
    """Opening words in bold."""
    tint: str = ""
    """Sets the paragraph in a panel of this colour."""
    kind: str = "paragraph"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    kind: str = "bullets"


@dataclass(frozen=True)
class Formulas:
    rows: Sequence[tuple[str, str]]
    """A formula, with its subscripts in square brackets, and its meaning."""
    kind: str = "formulas"


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    """By column: aligned right."""
    tints: Sequence[Sequence[str]] = ()
    """The colour of each cell, if any has one."""
    form: bool = False
    """Rows are tall enough to write in."""
    kind: str = "table"


@dataclass(frozen=True)
class Figure:
    caption: str
    svg: str
    kind: str = "figure"


@dataclass(frozen=True)
class Explorer:
    """A long table that the HTML page sorts and filters. Print leaves it out."""

    caption: str
    header: Sequence[str]
    decimals: Sequence[int | None]
    """By column; None for text, or for a year."""
    rows: Sequence[Sequence[Any]]
    kind: str = "explorer"


Block = Heading | Paragraph | Bullets | Formulas | Table | Figure | Explorer


@dataclass(frozen=True)
class Section:
    number: str
    title: str
    blocks: Sequence[Block]
    new_page: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    issued: str
    front: Sequence[Block]
    sections: Sequence[Section] = field(default_factory=list)


def verdict(word: Any) -> str:
    """As a column's format, it also tints the cells."""
    return str(word)


def cell(value: Any, form: Format) -> str:
    return BLANK if pd.isna(value) else form(value)


def table(caption: str, frame: pd.DataFrame, columns: Mapping[str, tuple[str, Format]]) -> Table:
    """`columns` gives each one's heading and format. Any format but text aligns right."""
    header, forms = zip(*columns.values(), strict=True)
    cells = (
        [cell(value, form) for value in frame[name].tolist()]
        for name, form in zip(columns, forms, strict=True)
    )
    rows = list(zip(*cells, strict=True))
    tints = [
        [
            VERDICT_TINTS.get(text, "") * (form is verdict)
            for text, form in zip(row, forms, strict=True)
        ]
        for row in rows
    ]
    return Table(caption, header, rows, [form not in (str, verdict) for form in forms], tints)


def listing(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """A table of text."""
    return Table(caption, header, list(rows), [False] * len(header))
