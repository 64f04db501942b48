"""File formats, frames, the examples and the limits."""

import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from cdrtest import InputError
from cdrtest.data import limits, load
from tests.data.books import (
    AGES,
    HOME,
    MOVED,
    PAID,
    YEARS,
    assert_holds,
    edited,
    read,
    save,
    upper,
    wide,
)
from tests.synthetic import market

EXAMPLES = Path(__file__).parents[2] / "triangles"
FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize(
    "path",
    sorted({*EXAMPLES.glob("*.csv"), *EXAMPLES.glob("s*.xlsx"), *FORMATS.iterdir()}),
    ids=lambda path: path.name,
)
def test_every_example_holds_the_same_triangle(path):
    expected = pd.read_csv(EXAMPLES / "long.csv")
    cells = load(path, transactions=path.stem == "transactions", as_at=2023).cells()
    assert cells[["origin", "age"]].equals(expected[["origin", "age"]])
    for measure in {"paid"} | ({"incurred"} & set(cells)):
        rounded = 0.5 if path.stem == "loss_ratios" else 0
        np.testing.assert_allclose(cells[measure], expected[measure], atol=rounded)


def test_the_insurer_has_twelve_segments():
    book = load(EXAMPLES / "insurer.xlsx")
    assert (len(book), list(book.amounts)) == (12, ["paid", "incurred", "premium"])
    assert "Credit and surety" in book.names
    assert "Personal accident" in book.names


@pytest.mark.parametrize("separator", ",;\t| ")
def test_separators(tmp_path, separator):
    assert_holds(load(save(tmp_path / "a.txt", wide(PAID), separator)), "paid", PAID)


@pytest.mark.parametrize(
    ("settings", "late"),
    [
        ({}, str),
        ({"sep": ";", "decimal": ","}, lambda x: f"{x:_.2f}".replace(".", ",").replace("_", ".")),
        ({"encoding": "utf-16", "sep": "\t"}, lambda x: f"{x:,.2f}"),
        ({"encoding": "cp1252"}, lambda x: f"£{x:,.2f}"),
    ],
)
def test_a_long_file_is_read_like_a_short_one(tmp_path, settings, late):
    frame = market(8).to_frame().round(2)
    written = frame.astype({"origin": object, "valuation": object})
    written["paid"] = [str(x).replace(".", settings.get("decimal", ".")) for x in frame["paid"]]
    written.loc[400, "paid"] = late(frame.loc[400, "paid"].item())
    written.loc[[3, 350], "segment"] += " "
    written.loc[len(frame)] = ["Total", "", "", "1", 1]
    written.to_csv(tmp_path / "a.csv", index=False, **settings)
    pd.testing.assert_frame_equal(load(tmp_path / "a.csv").to_frame(), frame)
    written.loc[300, "incurred"] = np.inf
    written.to_csv(tmp_path / "a.csv", index=False, **settings)
    with pytest.raises(InputError, match="row 302: 'inf' under 'incurred'"):
        load(tmp_path / "a.csv")
    with pytest.raises(InputError, match="Did you mean 'paid'"):
        load(tmp_path / "a.csv", column={"paid": "payd"})


def test_parquet(tmp_path, monkeypatch):
    frame = market(2).to_frame()
    frame.to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(load(tmp_path / "a.parquet").to_frame(), frame)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r"pip install pyarrow"):
        load(tmp_path / "a.parquet")


def test_frames_wide_and_indexed_are_read_and_left_unchanged():
    frame = pd.DataFrame(upper(PAID), index=YEARS, columns=AGES)
    assert_holds(load(frame, measure="paid"), "paid", PAID)
    stacked = frame.rename_axis(index="origin", columns="age").stack().to_frame("paid")
    before = stacked.copy()
    assert_holds(load(stacked.convert_dtypes(), as_at=2023), "paid", PAID)
    assert load(stacked, as_at=2021).last_valuation == 2021
    pd.testing.assert_frame_equal(stacked, before)


def test_a_large_frame_of_payments_with_times_of_day():
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**8, 21_000), "s")
    paid_on = start + (pd.Timestamp("2023-12-31") - start) * rng.random(len(start))
    frame = pd.DataFrame({"Accident date": start, "Payment date": paid_on, "Paid": 1.0})
    cells = load(frame, transactions=True).triangle()
    expected = pd.crosstab(start.year, paid_on.year - start.year).cumsum(axis=1)
    np.testing.assert_array_equal(cells, upper(expected.to_numpy()))


def test_an_error_cell_in_a_workbook_is_not_a_blank(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(wide(PAID)):
            sheet.write_row(number, 0, row)
        sheet.write_formula("C3", "=1/0", None, "#DIV/0!")
    with pytest.raises(InputError, match="cell C3: '#DIV/0!'"):
        load(tmp_path / "a.xlsx")


@pytest.mark.parametrize("stored", ["", 0])
@pytest.mark.parametrize("place", ["C3", "E4", "B7"])
def test_a_formula_without_a_result_is_not_a_blank_or_a_zero(tmp_path, place, stored):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(wide(PAID)):
            sheet.write_row(number, 0, row)
        sheet.write_formula(place, "=B2*2", None, stored)
    with pytest.raises(InputError, match=f"cell {place}: its formula has no stored result"):
        load(tmp_path / "a.xlsx")


@pytest.mark.parametrize("name", ["xlwt.xls", "odfpy.ods"])
def test_a_formula_without_a_result_is_no_nil_movement(name):
    """Each file was written by the library that it is named after, with a formula in C3."""
    with pytest.raises(InputError, match="cell C3: its formula has no stored result"):
        load(FORMATS.with_name("formulas") / name)


def save_xlsb(path, rows):
    """The least that makes an xlsb file. A tuple is a formula's result, and bytes its error."""

    def record(kind, body=b""):
        start = bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7])
        return start + bytes([len(body)]) + body

    def text(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    sheet = record(0x81) + record(0x94, struct.pack("<4I", 0, len(rows), 0, 9)) + record(0x91)
    formula = struct.pack("<HI3sI", 0, 3, b"\x1e\x01\x00", 0)
    for number, row in enumerate(rows):
        sheet += record(0, struct.pack("<I", number) + bytes(13))
        for column, cell in enumerate(row):
            place = struct.pack("<II", column, 0)
            if isinstance(cell, tuple):
                sheet += record(9, place + struct.pack("<d", *cell) + formula)
            elif isinstance(cell, bytes):
                sheet += record(11, place + cell + formula)
            elif isinstance(cell, str):
                sheet += record(6, place + text(cell))
            else:
                sheet += record(5, place + struct.pack("<d", cell))
    tab = record(0x9C, struct.pack("<II", 0, 1) + text("rId1") + text("Data"))
    links = '<Relationships><Relationship Id="rId1" Target="{}" Type="{}"/></Relationships>'
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    with zipfile.ZipFile(path, "w") as package:
        package.writestr("_rels/.rels", links.format("xl/workbook.bin", f"{kind}officeDocument"))
        package.writestr("xl/workbook.bin", tab + record(0x90) + record(0x84))
        sheets = links.format("worksheets/sheet1.bin", f"{kind}worksheet")
        package.writestr("xl/_rels/workbook.bin.rels", sheets)
        package.writestr("xl/worksheets/sheet1.bin", sheet + record(0x92))
    return path


def test_formulas_in_xlsb(tmp_path):
    path, rows = tmp_path / "a.xlsb", wide(MOVED, "Incremental paid")
    rows[2][2:5] = [(x,) for x in rows[2][2:5]]
    assert_holds(load(save_xlsb(path, rows)), "paid", PAID)
    with pytest.raises(InputError, match="cell C3: '#REF!'"):
        load(save_xlsb(path, edited(rows, 2, 2, b"\x17")))
    rows[2][2:5] = [(0,)] * 3
    with pytest.raises(InputError, match="cell C3: its formula has no stored result"):
        load(save_xlsb(path, rows))


def test_formulas_without_results_do_no_harm_outside_the_triangle(tmp_path):
    rows = [*wide(PAID, future="=NA()"), ["Total", *["=SUM(B2:B7)"] * len(AGES)]]
    assert_holds(read(tmp_path, {"A": rows}), "paid", PAID)
    with pytest.raises(InputError, match="sheet 'Incurred', cell A1: its formula"):
        read(tmp_path, {"A": rows, "Incurred": [["=A!A1"] * 7] * 7})


def test_columns_that_change_after_the_first_chunk(tmp_path):
    line, cell = np.divmod(np.arange(110_000), 55)
    origin, age = np.nonzero(np.add.outer(range(10), range(10)) < 10)
    names = np.array([f"{'x' * 99 * (k < 9)}東{k}" for k in range(2000)], dtype=object)
    frame = pd.DataFrame({"line": names[line], "origin": 2014 + origin[cell]})
    frame = frame.assign(valuation=frame["origin"] + age[cell], paid=line + cell)
    frame.loc[len(frame) - 1, "paid"] = 70_000
    frame.to_csv(tmp_path / "a.csv", index=False, encoding="utf-8-sig")
    again = load(tmp_path / "a.csv", cumulative=True).to_frame()
    pd.testing.assert_frame_equal(again, frame, check_dtype=False)


def test_a_hidden_sheet_is_recorded_as_passed_over(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for name, values in (("New", PAID), ("Old", HOME)):
            sheet = book.add_worksheet(name)
            for number, row in enumerate(wide(values)):
                sheet.write_row(number, 0, row)
        sheet.hide()
    triangles = load(tmp_path / "a.xlsx")
    assert_holds(triangles, "paid", PAID)
    assert triangles.readings[1].source == "a.xlsx, sheet 'Old'"
    assert_holds(load(tmp_path / "a.xlsx", sheet="Old"), "paid", HOME)


@pytest.mark.parametrize("limit", ["FILE_BYTES", "UNPACKED_BYTES", "SHEET_CELLS", "CELLS"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 30)
    with pytest.raises(InputError, match="limit of 30"):
        read(tmp_path, {"S": wide(PAID)})


def test_a_stray_far_cell_is_refused_before_the_sheet_is_unpacked(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="1,048,576 rows × 16,384 columns"):
        load(tmp_path / "a.xlsx")


def test_what_is_not_data(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as package:
        package.writestr("letter.txt", "Dear Sir")
    for source, message in (
        (tmp_path / "a.xlsx", "cannot be opened"),
        (tmp_path / "b", "no such"),
        (3, "Give a path"),
    ):
        with pytest.raises(InputError, match=message):
            load(source)
