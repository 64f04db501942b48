"""Every answer to every refusal gives right cells or a new question, as typed and in Python."""

import csv
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cdrtest import InputError
from cdrtest.data import AmbiguousInput, ReadOptions, load
from cdrtest.options.catalogue import reading_options
from tests.data import test_long, test_wide
from tests.data.books import CASE, HOME, INCURRED, MOVED, PAID, beside, edited, save, wide

HERE = Path(__file__).parent
A, B, C = (wide(x, "AY") for x in (PAID, INCURRED, HOME))
HOME_MOVED = wide(np.diff(HOME, prepend=0), "AY")
BOOKS = {
    "two untitled blocks": {"S": [*A, [], *B]},
    "untitled tabs": {"Motor": A, "Home": C},
    "untitled increments": {"Motor": wide(MOVED, "AY"), "Home": HOME_MOVED},
    "untitled and projected": [["AY", *test_wide.FULL[0][1:]], *test_wide.FULL[1:]],
    "increments beside totals": {"Motor paid": A, "Home paid": HOME_MOVED},
    "an unknown title": [["Paid"], *A, [], ["Skadekostnad"], *B],
    "reserves of no kind": [["Paid"], *A, [], ["Reserves"], *wide(CASE, "AY")],
    "incurred below paid": [*wide(PAID), [], *wide(CASE, "Incurred")],
    "reserves under another name": {
        "S": [["Fire paid"], *A, [], ["Brand case"], *wide(CASE, "AY")]
    },
    "twice side by side": {"S": beside(wide(PAID), wide(HOME))},
    "one bad cell": {"Fire": wide(PAID), "Home": edited(wide(HOME), 2, 2, "#REF!")},
    "no premium": [["Paid loss ratio"], *wide(PAID / 1e4, "AY", style=float)],
    **{f"wide: {name}": case[0] for name, case in test_wide.SETTLED.items()},
    **{f"long: {name}": case[0] for name, case in test_long.SETTLED.items()},
    **{f"wide: {name}": content for name, content in test_wide.FAULTS.items()},
    **{f"long: {name}": content for name, content in test_long.FAULTS.items()},
}
SERIES = [PAID, HOME, INCURRED, PAID + CASE, INCURRED * 2, INCURRED * 2 + CASE / 2]
SERIES += [INCURRED * 2 - CASE / 2, CASE.cumsum(axis=1)]
"""The cumulative amounts that the books were made from."""


def typed(flags):
    """The options that the command line makes of these flags."""
    by_flag, given = {option.flag: option for option in reading_options()}, {}
    words = iter(shlex.split(flags))
    for option in map(by_flag.__getitem__, words):
        if option.takes in ("list", "pairs"):
            given.setdefault(option.name, []).append(next(words))
        else:
            given[option.name] = option.takes == "switch" or next(words)
    return {o.name: o.typed(given[o.name]) for o in by_flag.values() if o.name in given}


def readings(path, flags="", options=None, asked=()):
    """What every chain of answers reads, with the flags that were typed."""
    options = typed(flags) if options is None else options
    try:
        return [(flags, load(path, **options))]
    except AmbiguousInput as refusal:
        question, choices = refusal.question, refusal.choices
    except InputError:
        assert not asked, f"{flags} is a dead end"
        return []
    assert question not in asked, f"{flags} leads back to the same question"
    assert len(asked) < 4, f"{flags} leads on and on"
    found = []
    for choice in choices:
        more, added = f"{flags} {choice.flags}", choice.added_to(options)
        assert ReadOptions.checked(typed(choice.flags)).model_dump(exclude={"as_at"}) == (
            ReadOptions.checked(choice.options).model_dump(exclude={"as_at"})
        )
        found += readings(path, more, added, (*asked, question))
    return found


def is_among(values, series):
    known = ~np.isnan(values)
    return any(
        np.allclose(values[known], x[: len(values), : known.shape[1]][known]) for x in series
    )


@pytest.mark.parametrize("name", BOOKS)
def test_each_answer_about_a_made_up_book(tmp_path, name):
    content = BOOKS[name]
    path = save(tmp_path / ("a.xlsx" if isinstance(content, dict) else "a.csv"), content)
    with pytest.raises(InputError):
        load(path)
    found = readings(path)
    assert found or ": " in name or name == "no premium"
    for flags, triangles in found:
        # These answers state what no file shows, so either could be true.
        if any(x in flags for x in ("--decimal .", "--as-at 2024", "IBNR")):
            continue
        for measure, cells in triangles.amounts.items():
            for values in np.moveaxis(cells, 2, 0):
                assert is_among(values, SERIES), f"{flags} misreads {measure}"


def fixtures():
    for folder, right in (("inputs", "same_cells_as"), ("practice", "right")):
        text = (HERE / folder / "cases.csv").read_text(encoding="utf-8")
        for case in csv.DictReader(text.splitlines()):
            cells = HERE / folder / (case[right] or "../inputs/clean.csv")
            for flags in dict.fromkeys([case["options"], ""]):
                name = f"{case['file']} {flags}"
                yield pytest.param(HERE / folder / case["file"], flags, cells, id=name)


@pytest.mark.parametrize(("path", "flags", "right"), list(fixtures()))
def test_each_answer_about_a_sample_file(path, flags, right):
    expected = pd.read_csv(right, index_col=["origin", "age"]).drop(
        columns="triangle", errors="ignore"
    )
    for answers, triangles in readings(path, flags):
        if answers == flags:
            continue
        cells = (
            triangles.cells().drop(columns="triangle").groupby(["origin", "age"]).sum(min_count=1)
        )
        for measure, values in cells.drop(columns="premium", errors="ignore").items():
            close = (
                np.allclose(values, x[values.index], equal_nan=True) for _, x in expected.items()
            )
            assert any(close), f"{answers} misreads {measure}"


def test_one_answer_settles_all_that_is_open(tmp_path):
    with pytest.raises(AmbiguousInput) as asked:
        load(save(tmp_path / "a.csv", wide(MOVED, "AY")))
    assert [choice.flags for choice in asked.value.choices] == [
        "--measure paid --incremental",
        "--measure incurred --incremental",
    ]
