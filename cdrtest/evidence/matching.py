"""Where a file differs from its recomputed self, allowing for another machine's rounding."""

import csv
import io
import json
import math
import re
import zipfile
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

RELATIVE, ABSOLUTE = 1e-6, 1e-9
_NUMBER = re.compile(r"(?<![\w#])(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)")


def differences(name: str, stored: bytes, again: bytes, same_code: bool) -> Iterator[str]:
    """Another release may word things otherwise and add columns, so then only figures count."""
    if name.endswith(".csv"):
        yield from _tables(stored, again, same_code)
    elif name.endswith(".json"):
        yield from _values("", json.loads(stored), json.loads(again), same_code)
    elif name.endswith(".xlsx"):
        with (
            zipfile.ZipFile(io.BytesIO(stored)) as one,
            zipfile.ZipFile(io.BytesIO(again)) as other,
        ):
            if one.namelist() != other.namelist():
                yield "its parts are not those that the study gives"
                return
            for part in other.namelist():
                yield from (f"{part}: {text}" for text in _texts(one.read(part), other.read(part)))
    else:
        yield from _texts(stored, again)


def _close(stored: Any, again: Any) -> bool:
    try:
        return math.isclose(float(stored), float(again), rel_tol=RELATIVE, abs_tol=ABSOLUTE)
    except (TypeError, ValueError):
        return False


def _same(stored: Any, again: Any, same_code: bool) -> bool:
    prose = all(isinstance(each, str) and " " in each for each in (stored, again))
    return bool(stored == again or _close(stored, again) or (prose and not same_code))


def _tables(stored: bytes, again: bytes, same_code: bool) -> Iterator[str]:
    (header, *rows), (wanted, *others) = (
        csv.reader(io.StringIO(content.decode(), newline="")) for content in (stored, again)
    )
    if header != wanted and (same_code or not set(header) <= set(wanted)):
        yield "its columns are not those that the study gives"
        return
    if len(rows) != len(others):
        yield f"{len(rows):,} rows, where the study gives {len(others):,}"
        return
    places = [wanted.index(name) for name in header]
    for line, (row, other) in enumerate(zip(rows, others, strict=True), 2):
        if row == other:
            continue
        for name, value, place in zip(header, row, places, strict=True):
            if not _same(value, other[place], same_code or name == "triangle"):
                case = ", ".join(other[:3])
                yield f"line {line} ({case}), {name}: {value}, where the study gives {other[place]}"


def _values(place: str, stored: Any, again: Any, same_code: bool) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(again, dict):
        # A selection record's id and hashes change with the last bit of any figure.
        for key in sorted({*stored, *(again if same_code else ())} - {"id", "sha256"}):
            yield from _values(f"{place}.{key}", stored.get(key), again.get(key), same_code)
    elif isinstance(stored, list) and isinstance(again, list):
        if same_code or not all(isinstance(each, str) for each in stored):
            for k, pair in enumerate(zip_longest(stored, again), 1):
                yield from _values(f"{place}[{k}]", pair[0], pair[1], same_code)
    elif not _same(stored, again, same_code):
        yield f"{place.lstrip('.')}: {stored!s:.80}, where the study gives {again!s:.80}"


def _texts(stored: bytes, again: bytes) -> Iterator[str]:
    """The first difference only, since all that follows it may be out of step."""
    if stored == again:
        return
    ours, theirs = (_NUMBER.split(content.decode()) for content in (stored, again))
    for k, (one, other) in enumerate(zip_longest(ours, theirs, fillvalue="")):
        if one != other and not (k % 2 and _close(one, other)):
            same = (
                0
                if k % 2
                else next(i for i, (a, b) in enumerate(zip_longest(one, other)) if a != b)
            )
            lead = ("".join(ours[:k]) + one[:same])[-30:]
            found, wanted = ("".join(each[k : k + 3])[same : same + 30] for each in (ours, theirs))
            yield f"{lead + found!r}, where the study gives {lead + wanted!r}"
            return
