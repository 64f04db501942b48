"""Packs that the first release wrote. They are never to be made again: packs outlive releases."""

import re
import shutil
from pathlib import Path

import pytest

from cdrtest.evidence import diff, verify


def unpacked(name, folder):
    shutil.unpack_archive(Path(__file__).with_name(f"{name}.zip"), folder / "old")
    return folder / "old"


# The second has a sum of its lines, a whole register, draws, mw_t and the standard formula.
@pytest.mark.parametrize("name", ["format_1", "format_1_full"])
def test_it_opens_compares_and_is_not_called_faulty(made, tmp_path, cli, name):
    old = unpacked(name, tmp_path)
    found = verify(old)
    assert found.faults == []
    assert found.recomputed >= (5 if name == "format_1" else 1)
    assert "report.html" in dict(found.doubts)
    assert "other software" in found.notes[0]
    assert verify(old, recompute=False).ok
    assert "Changed settings" in cli("diff", old, made.pack).out
    assert diff(old, old).settings.empty


def with_field(forecaster, column, value):
    def change(content):
        header, *rows = (line.split(b",") for line in content.splitlines())
        row = next(row for row in rows if row[3] == forecaster)
        row[header.index(column)] = value
        return b"\n".join(map(b",".join, [header, *rows])) + b"\n"

    return change


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (with_field(b"external", b"cdr", b"1.5"), r"line \d+ .*, cdr: 1.5"),
        (with_field(b"mw_t", b"q995", b"1e9"), r"line \d+ .*, q995"),
        (with_field(b"external", b"probability", b"0.77"), "scores of external on paid"),
        (lambda text: re.sub(rb"\nt1,2006,paid.*", b"", text), "t1, 2006, paid is neither"),
    ],
)
def test_an_edited_case_is_still_caught(tmp_path, forge, change, said):
    old = unpacked("format_1_full", tmp_path)
    forge(old, {"cases.csv": change})
    assert re.search(said, str(verify(old).faults))
