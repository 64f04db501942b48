"""The document as an archival PDF, typeset by Typst."""

import json
import unicodedata
from datetime import datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import typst
from matplotlib.ft2font import FT2Font

from cdrtest.evidence.document import Block, Document, Explorer, Table

_FONTS = [
    str(Path(matplotlib.get_data_path(), "fonts", "ttf", f"DejaVuSans{style}.ttf"))
    for style in ("", "-Bold")
]
LINE = 112
"""The width of the page, in digits of a table's type."""
SPELT = (
    "The machine that typeset this PDF had no font for some characters. Each is given by its "
    "Unicode number, as [U+0000]. The HTML report and the workbook show them as they were written."
)


def pdf(document: Document, created: datetime) -> bytes:
    """Only the fonts that ship with the libraries are used, unless the text needs others."""
    text = _json(document, "")
    if not (foreign := foreign_characters(text)):
        return _typeset(text, created, borrow=False)
    try:
        return _typeset(text, created, borrow=True)
    except typst.TypstError:  # PDF/A refuses a missing glyph, so none is lost unnoticed
        spelling = {ord(character): f"[U+{ord(character):04X}]" for character in foreign}
        return _typeset(_json(document, SPELT).translate(spelling), created, borrow=False)


def foreign_characters(text: str) -> set[str]:
    """Those that the bundled fonts lack."""
    return {c for c in set(text) if not c.isascii() and c not in _bundled_characters()}


@cache
def _bundled_characters() -> set[str]:
    characters = map(chr, FT2Font(_FONTS[0]).get_charmap())
    return {c for c in characters if unicodedata.category(c) != "Co" and c != "\ufeff"}


def _typeset(text: str, created: datetime, borrow: bool) -> bytes:
    compiler = typst.Compiler(
        files(__package__).joinpath("templates", "report.typ").read_bytes(),
        font_paths=typst.Fonts(include_system_fonts=borrow, font_paths=_FONTS),
        sys_inputs={"document": text},
    )
    typeset = compiler.compile(pdf_standards="a-2b", timestamp=int(created.timestamp()))
    assert isinstance(typeset, bytes)
    return typeset


def _json(document: Document, notice: str) -> str:
    return json.dumps(vars(document) | {"notice": notice}, default=_fields, ensure_ascii=False)


def _fields(part: Block) -> dict[str, Any]:
    if isinstance(part, Explorer):
        return {"kind": part.kind}
    return vars(part) | (_layout(part) if isinstance(part, Table) else {})


def _layout(table: Table) -> dict[str, Any]:
    """Each column gets room for its longest word, then a share of the rest by its longest line."""
    least, wanted = [], []
    for numeric, head, *cells in zip(table.numeric, table.header, *table.rows, strict=True):
        words = cells if numeric else " ".join(cells).split()
        word = min(max(map(len, words), default=0), 24)
        least.append(max([word, *(1.1 * len(part) for part in head.split())]) + 2.5)
        wanted.append(max(least[-1], min(max(map(len, [head, *cells])), 80) + 2.5))
    spare = np.subtract(wanted, least)
    widths = least + spare * np.clip((LINE - sum(least)) / (spare.sum() or 1), 0, 1)
    return {
        "widths": [1] * len(least) if table.form else widths.tolist(),
        "scale": min(LINE / sum(least), 1),
    }
