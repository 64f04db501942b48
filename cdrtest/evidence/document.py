"""The one document that is rendered as HTML, PDF and Markdown. All its text is plain text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

STATUS_TINTS = {
    **dict.fromkeys(("fail", "red"), "#f6c9b0"),
    **dict.fromkeys(("amber", "flagged"), "#fbe7a4"),
    **dict.fromkeys(("inconclusive", "not testable"), "#e4e7eb"),
    "prudent": "#cfe5f4",
    **dict.fromkeys(("pass", "green"), "#bfe6d8"),
}
VERDICT_COLOURS = {
    "fail": "#b2400a",
    "amber": "#8f6400",
    "inconclusive": "#555d68",
    "pass": "#0b7156",
}
BLANK = "–"
Format = Callable[[Any], str]
Columns = dict[str, tuple[str, Format]]
"""The heading and the format of each column that a table shows."""


@dataclass(frozen=True)
class Heading:
    text: str
    kind: str = "heading"


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""
    """Opening words in bold."""
    look: Literal["plain", "small", "notice", "commentary"] = "plain"
    kind: str = "paragraph"


@dataclass(frozen=True)
class Banner:
    """The verdict."""

    word: str
    colour: str
    headline: str
    text: str
    kind: str = "banner"


@dataclass(frozen=True)
class KeyFigures:
    items: Sequence[tuple[str, str]]
    """A figure, and what it is."""
    kind: str = "key-figures"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    numbered: bool = False
    kind: str = "bullets"


@dataclass(frozen=True)
class Formulas:
    rows: Sequence[tuple[str, str]]
    """A formula in Typst's notation, which is never the user's text, and its meaning."""
    kind: str = "formulas"


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    """By column: aligned right."""
    note: str = ""
    tints: Sequence[Sequence[str]] = ()
    """The colour of each cell, if any has one."""
    total: bool = False
    """The last row is the total."""
    form: bool = False
    """Rows are tall enough to write in."""
    kind: str = "table"


@dataclass(frozen=True)
class Figure:
    title: str
    panels: Sequence[str]
    """Each is an SVG half a page wide, so that a narrow screen can stack them."""
    note: str = ""
    kind: str = "figure"


@dataclass(frozen=True)
class Beside:
    """Two halves of the page."""

    left: "Block"
    right: "Block"
    kind: str = "beside"


@dataclass(frozen=True)
class Explorer:
    """A long table that the HTML page sorts and filters. Print leaves it out."""

    title: str
    header: Sequence[str]
    decimals: Sequence[int | None]
    """By column; None for text, or for a year."""
    rows: Sequence[Sequence[Any]]
    kind: str = "explorer"


@dataclass(frozen=True)
class Folded:
    """Detail that the HTML page opens on a click. Print leaves it out."""

    title: str
    blocks: Sequence["Block"]
    kind: str = "folded"


Block = (
    Heading | Paragraph | Banner | KeyFigures | Bullets | Formulas | Table | Figure | Beside
    | Explorer | Folded
)  # fmt: skip


@dataclass(frozen=True)
class Section:
    number: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    entity: str
    subtitle: str
    issued: str
    front: Sequence[Block]
    sections: Sequence[Section] = ()
    annex: Sequence[Section] = ()


def status(word: Any) -> str:
    """As a column's format, it also tints the cells."""
    return str(word)


TEXT_FORMATS: set[Format] = {str, status}


def text_format(form: Format) -> Format:
    """Marks a format whose column aligns left."""
    TEXT_FORMATS.add(form)
    return form


def cell(value: Any, form: Format) -> str:
    return BLANK if pd.isna(value) else form(value)


def table(
    title: str,
    frame: pd.DataFrame,
    columns: Mapping[str, tuple[str, Format]],
    note: str = "",
    total: bool = False,
) -> Table:
    """Any format but text aligns right. A column with nothing in it is left out."""
    columns = {name: each for name, each in columns.items() if frame[name].notna().any()}
    header, forms = zip(*columns.values(), strict=True)
    cells = (
        [cell(value, form) for value in frame[name].tolist()]
        for name, form in zip(columns, forms, strict=True)
    )
    rows = list(zip(*cells, strict=True))
    tints = [
        [
            STATUS_TINTS.get(text, "") if form is status else ""
            for text, form in zip(row, forms, strict=True)
        ]
        for row in rows
    ]
    numeric = [form not in TEXT_FORMATS for form in forms]
    return Table(title, header, rows, numeric, note, tints, total)


def listing(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], note: str = ""
) -> Table:
    """A table of text. With blank headings it is a list of facts."""
    return Table(title, header, list(rows), [False] * len(header), note)
