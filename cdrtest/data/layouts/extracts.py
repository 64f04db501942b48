"""What one table or block holds, on its own labels, before it is brought to years."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cdrtest.arrays import Floats, Ints
from cdrtest.data.parse.codes import combine, distinct, examples
from cdrtest.data.parse.labels import Axis
from cdrtest.data.parse.numbers import Cells, text_of
from cdrtest.data.parse.vocabulary import Meaning, describe, fold
from cdrtest.options.reading import ReadOptions

Context = dict[str, tuple[str, ...]]
"""The file's name, the sheet's name and the titles, from the outermost in."""
FLOWS = ("paid", "incurred", "reported")
"""The measures that may be cumulative or incremental. The others are balances."""
_WORD_FOR = {"incurred": "reported", "bulk": "ibnr"}


@dataclass(frozen=True)
class Content:
    """What some amounts are, as their headings say."""

    measure: str | None
    heading: str
    form: str | None = None
    ratio: bool = False
    projected: bool = False
    terms: dict[str, str] = field(default_factory=dict)
    """What the measures of one triangle must share, such as the unit, where it is stated."""

    @property
    def role(self) -> str:
        """`reported` is incurred that is known to hold no IBNR."""
        return "incurred" if self.measure == "reported" else str(self.measure)


@dataclass(frozen=True)
class Extract:
    source: str
    layout: str
    origins: Axis
    development: Axis
    amounts: list[tuple[Content, Floats]]
    """Each shaped (origin, development, triangle)."""
    keys: dict[str, Cells]
    context: Context
    notes: list[str]
    faults: dict[tuple[int, int], str] = field(default_factory=dict)
    """Text among the amounts, by origin and development. It is harmless only in the future."""
    remarks: tuple[str, ...] = ()
    """Lines elsewhere in the file, as on a cover sheet, that give an as-at date."""


def nearest_first(context: Context) -> list[str]:
    return [line for layer in reversed(context.values()) for line in reversed(layer)]


def named(text: str, options: ReadOptions, whole: bool = False) -> Meaning:
    """The meaning of a heading or title, with the names given in `--column` taken as their role."""
    for role, name in options.named():
        if fold(name) == fold(text):
            kept = describe(text).tags & {"incremental", "cumulative", "ratio"}
            return Meaning(kept | describe(_WORD_FOR.get(role, role)).tags, "", True)
        if not whole:
            word = f" {_WORD_FOR.get(role, role)} "
            text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", word, text, flags=re.I)
    return describe(text)


def content_of(lines: Sequence[str], options: ReadOptions, small: bool = False) -> Content:
    """What these headings say, the nearest first. `small` amounts could be link ratios."""
    content = Content(None, "")
    for line in lines:
        meaning = named(line, options)
        measure, tags = meaning.measure, meaning.tags
        # "Reported claims" under "Claim counts" are counts, but "Reported losses" are not.
        counted = "count" in tags and "amount" not in describe(content.heading).tags
        if counted or (measure == "other" and not content.measure) or ("factor" in tags and small):
            return Content("other", line)
        content = replace(content, projected=content.projected or "projected" in tags)
        if content.measure and measure and content.role != Content(measure, line).role:
            continue
        forms = tags & {"incremental", "cumulative"}
        balance = content.measure not in (None, *FLOWS)
        if len(forms) == 1 and not content.form and not balance:
            content = replace(content, form=min(forms))
        if measure and not content.measure:
            content = replace(content, measure=measure, heading=line)
        content = replace(content, ratio=content.ratio or ("ratio" in tags and not balance))
    return content


def _key_text(cell: object) -> str:
    text = " ".join(text_of(cell).split())
    text = str(int(text)) if text.isdecimal() and not text.isascii() else text
    # A spreadsheet may have dressed the code 4711 as a number.
    if re.fullmatch(r"[1-9](\d*\.0|\d{0,2}([, ]\d{3})+|\.\d+E\+\d\d)", text):
        return text_of(float(re.sub("[, ]", "", text)))
    return text


def key_codes(cells: Cells, fill: bool = False) -> tuple[Ints, Cells]:
    """Codes and values of a key, ignoring case and spacing. `fill` carries it down blanks."""
    codes, written = distinct(cells)
    joined = "|".join(map(str, written))
    # A market has many names, and one look at them all shows that none needs tidying.
    tidy = (
        joined.isascii() and joined.isprintable() and not re.search(r" [ |]|\|['\d]", f"|{joined}|")
    )
    texts = np.array(list(map(str if tidy else _key_text, written)), dtype=object)
    folded = list(map(str.casefold, texts))
    if len(set(folded)) < len(texts):
        same = distinct(np.array(folded, dtype=object))[0]
        codes, texts = same[codes], texts[np.unique(same, return_index=True)[1]]
    if fill:
        rows = np.where((texts != "")[codes], np.arange(len(codes)), 0)
        codes = codes[np.maximum.accumulate(rows)]
    return codes, texts


def triangles_of(
    keys: dict[str, tuple[Ints, Cells]], rows: int
) -> tuple[Ints, int, dict[str, Cells]]:
    """Each row's triangle, the number of triangles, and their keys."""
    if len(keys) == 1:
        [(name, (codes, texts))] = keys.items()
        if "" not in texts:
            return codes, len(texts), {name: texts}
    triangle, count = combine([codes for codes, _ in keys.values()], rows)
    example = examples(triangle, count)
    return triangle, count, {name: texts[codes[example]] for name, (codes, texts) in keys.items()}
