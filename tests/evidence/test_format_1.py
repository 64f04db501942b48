"""Packs that the first release wrote. They are never to be made again: packs outlive releases."""

import re
import shutil
from pathlib import Path

import pytest

import cdrtest
from cdrtest.evidence import diff, verify
from cdrtest.evidence.integrity.comparing import comparable
from cdrtest.evidence.integrity.inputs import books


def unpacked(name, folder):
    shutil.unpack_archive(Path(__file__).with_name(f"{name}.zip"), folder / "old")
    return folder / "old"


# The second has a sum of its lines, a whole register, draws, mw_t and the standard formula.
@pytest.mark.parametrize("name", ["format_1", "format_1_full"])
def test_it_opens_compares_and_is_not_called_faulty(made, tmp_path, cli, name):
    old = unpacked(name, tmp_path)
    found = verify(old)
    assert found.faults == []
    assert "were worked out again" in found.notes[0]
    assert cli("verify", old).code == 3
    assert verify(old, recompute=False).ok
    assert "Changed settings" in cli("diff", old, made.pack).out
    assert diff(old, old).settings.empty


def test_settings_that_are_now_refused_are_no_fault(tmp_path, forge):
    old = unpacked("format_1", tmp_path)
    forge(old, manifest=lambda content: content["config"].update(thresholds=[]))
    found = verify(old)
    assert (found.faults, found.ok) == ([], False)


@pytest.mark.parametrize("criteria", [{}, {"uniformity_gap": 0.2}], ids=["plain", "now refused"])
def test_it_can_be_last_years_pack(tmp_path, forge, criteria):
    old = unpacked("format_1", tmp_path)
    forge(old, manifest=lambda content: content["config"]["criteria"].update(criteria))
    assert verify(old).faults == []
    triangles = books(comparable(old))[0].triangles
    cdrtest.validate(triangles, previous_pack=old, sensitivity=False).write_pack(tmp_path / "new")
    shutil.rmtree(old)
    assert "Since last year" in (tmp_path / "new/report.html").read_text(encoding="utf-8")
    assert verify(tmp_path / "new").ok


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
