"""Random triangles come back from every layout, and mangled files give only our own errors."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdrtest import InputError
from cdrtest.data import load, read_table
from cdrtest.data.checks import check
from tests.data.books import beside, save, square, turned, upper, wide

EXAMPLES = sorted((Path(__file__).parent / "inputs").glob("*_*.*"))
STYLES = {
    ",": [repr, lambda x: f"{x:,.2f}", lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}"],
    ";": [lambda x: f"{x:_.2f} €".replace(".", ",").replace("_", ".")],
    "\t": [lambda x: f"{x:_.2f}".replace(".", ",").replace("_", "\xa0"), lambda x: f"{x:.10E}"],
}


def long_rows(title, blocks, origins, ages):
    rows = [
        [name, origin, age, cells[i][j]]
        for name, cells in blocks.items()
        for i, origin in enumerate(origins)
        for j, age in enumerate(ages)
        if cells[i][j] is not None
    ]
    return [["Segment", "Origin", "Age", title], *rows]


def wide_rows(cells, origins, ages, future):
    body = (
        [o, *(future if x is None else x for x in row)]
        for o, row in zip(origins, cells, strict=True)
    )
    return [["Origin", *ages], *body]


def calendar_rows(cells, origins, ages, future):
    shifted = [
        ([None] * i + row + [None] * len(origins))[: len(origins)] for i, row in enumerate(cells)
    ]
    return wide_rows(shifted, origins, origins, future)


def laid_out(layout, title, blocks, *labels):
    if layout == "long":
        return long_rows(title, blocks, *labels[:2])
    build = calendar_rows if layout == "calendar" else wide_rows
    turn = turned if layout == "transposed" else list
    titled = {
        name: [[f"{name}: {title}"], *turn(build(cells, *labels))] for name, cells in blocks.items()
    }
    if layout == "sheets":
        return titled
    if layout == "keyed":
        rows = [[name, *row] for name, block in titled.items() for row in block[2:]]
        return [[title], ["Segment", *titled["Fire"][1]], *rows]
    if layout == "side by side":
        return beside(*titled.values())
    return [row for block in titled.values() for row in [*block, []]]


@pytest.mark.parametrize(
    "layout", ["long", "stacked", "side by side", "transposed", "calendar", "keyed", "sheets"]
)
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32))
def test_random_triangles_come_back(tmp_path_factory, layout, seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    origins = int(rng.integers(4, 16))
    ages, first = int(rng.integers(3, origins + 1)), int(rng.integers(1985, 2012))
    cents = rng.integers(-500, 10 ** rng.integers(4, 10), (2, origins, ages))
    cents[:, 1:-1, 1:] *= rng.random((2, origins - 2, ages - 1)) > 0.1
    future = np.add.outer(range(origins), range(ages)) >= origins
    title, written = pick(("cumulative paid", cents.cumsum(axis=2)), ("incremental paid", cents))
    separator = pick(*STYLES)
    style = pick(*STYLES[separator])
    blocks = {
        name: [
            [None if later else style(x / 100) for x, later in zip(row, mask, strict=True)]
            for row, mask in zip(cells.tolist(), future, strict=True)
        ]
        for name, cells in zip(("Fire", "Véhicules"), written, strict=True)
    }
    years = [pick(str, "AY {}".format, lambda y: f"{y}/{(y + 1) % 100:02}")] * origins
    start, step = pick((0, 1), (1, 1), (12, 12), (15, 12))
    labels = (
        [name(first + i) for i, name in enumerate(years)],
        range(start, start + step * ages, step),
    )
    content = laid_out(layout, title, blocks, *labels, pick("", "-", "0"))
    path = tmp_path_factory.getbasetemp() / "random"
    triangles = load(save(path, content, separator, pick("utf-8", "utf-8-sig", "utf-16", "cp1252")))
    assert (list(triangles.names), triangles.first_origin) == (list(blocks), first)
    expected = np.where(future, np.nan, cents.cumsum(axis=2) / 100).transpose(1, 2, 0)
    # Zeros that follow increments under calendar years are nil movements at further ages.
    paid = triangles.amounts["paid"][:, : ages if written is cents else None]
    np.testing.assert_allclose(paid, expected, rtol=1e-9, atol=1e-6)


def working_sheet(rng, name, paid, incurred):
    """A segment's data in some order among its workings, some of which have no title."""
    size = len(paid)
    years, ages = range(2024 - size, 2024), [int(rng.choice([1, 12]))] * size

    def block(title, values, whole=False):
        rows = wide(values, "AY", np.cumsum(ages).tolist(), years, style=float)
        if whole:
            rows[1:] = ([year, *row] for year, row in zip(years, values, strict=True))
        return [[title], *rows]

    def working(title, values, whole=False):
        return block(title if rng.random() < 0.5 else "", values, whole)

    links = np.column_stack([paid[:, 1:] / paid[:, :-1], np.full(size, np.nan)])
    workings = [
        working("Link ratios", links),
        working("Weights", np.ones_like(paid)),
        working("Residuals", rng.normal(size=paid.shape)),
        working("Incremental paid", np.diff(paid, prepend=0)),
        working("Projected paid", paid, whole=True),
        working("Paid to incurred", paid / incurred),
        working("Case reserves", incurred - paid),
        block("Number of claims", np.rint(paid / 40)),
        [["AY", "Latest", "Ultimate"], *([y, 7.5, 9.5] for y in years)],
        [["Assumptions"], ["Tail", 1.05], ["Inflation", 0.03]],
    ]
    blocks = [block(f"{name} paid", paid), block(f"{name} incurred", incurred)]
    blocks += [workings[i] for i in rng.permutation(len(workings))[: rng.integers(6)]]
    if rng.random() < 0.5:
        blocks = [blocks[i] for i in rng.permutation(len(blocks))]
    across = rng.integers(1, 4)
    rows = []
    for start in range(0, len(blocks), across):
        bands = [[*each, *[[]] * (size + 2 - len(each))] for each in blocks[start : start + across]]
        rows += [*beside(*bands, gap=rng.integers(1, 3)), *[[]] * rng.integers(1, 3)]
    return rows


@settings(max_examples=30)
@given(seed=st.integers(0, 2**32))
def test_data_are_found_among_any_workings(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    size, lines, book = rng.integers(5, 11), {}, {}
    for name in ("Fire", "Marine", "Motor")[: rng.integers(1, 4)]:
        paid = square(rng.integers(2**32), size) * 10 ** rng.integers(3)
        lines[name] = paid, np.rint(paid + (paid[:, -1:] * 1.01 - paid) * rng.uniform(0.5, 0.9))
        book[name] = working_sheet(rng, name, *lines[name])
    triangles = load(save(tmp_path_factory.getbasetemp() / "workings.xlsx", book))
    assert len(triangles) == len(lines)
    for measure, values in zip(
        ("paid", "incurred"), zip(*lines.values(), strict=True), strict=True
    ):
        expected = np.dstack([upper(each) for each in values])
        np.testing.assert_allclose(triangles.amounts[measure], expected)


def mangled(content, rng):
    scraps = [b"", b",", b"\n", b'"', b";", b"-", b"0", b"9999", b"1e999", b"\xff", b"\0", b"Total"]
    for _ in range(rng.integers(1, 5)):
        at, size = rng.integers(len(content) + 1), rng.choice([0, 1, 2, 5, 60, 5000])
        copied = content[rng.integers(len(content) + 1) :][:80]
        content = (
            content[:at] + [*scraps, copied][rng.integers(len(scraps) + 1)] + content[at + size :]
        )
    return content


@settings(max_examples=400)
@given(seed=st.integers(0, 2**32))
def test_mangled_files_give_only_input_errors(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    path = tmp_path_factory.getbasetemp() / "mangled"
    path.write_bytes(mangled(EXAMPLES[rng.integers(len(EXAMPLES))].read_bytes(), rng))
    choices = {"measure": "paid", "as_at": 2021, "incremental": True, "transactions": True}
    choices |= {"year_end": 6, "range": "A1:H9"}
    with contextlib.suppress(InputError):
        check(load(path, **{name: x for name, x in choices.items() if rng.random() < 0.2}))
    with contextlib.suppress(InputError):
        read_table(path)
