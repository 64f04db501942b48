"""One small file for each kind of fault met on real workbooks, with the right cells beside it."""

import csv
import io
import shlex
from pathlib import Path

import pandas as pd
import pytest

from cdrtest.data import load

MEASURES = ("paid", "incurred", "booked")
FOLDER = Path(__file__).parent / "practice"
CASES = list(csv.DictReader((FOLDER / "cases.csv").read_text(encoding="utf-8").splitlines()))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_the_right_cells_are_read_at_once(cli, case):
    result = cli("inspect", FOLDER / case["file"], *shlex.split(case["options"]), "--csv")
    if not case["right"]:
        assert result.code == 2
        assert case["or_asks_about"] in result.err.replace(case["file"], "")
        return
    assert result.code == 0, result.err
    cells = pd.read_csv(io.StringIO(result.out))
    if case["triangles"]:
        assert cells["triangle"].nunique() == int(case["triangles"])
    summed = cells.drop(columns="triangle").astype(dict.fromkeys(MEASURES, float))
    summed = summed.groupby(["origin", "age"]).sum(min_count=1)
    right = pd.read_csv(FOLDER / case["right"], index_col=["origin", "age"])
    # The loss ratios in one file are rounded to five decimals.
    pd.testing.assert_frame_equal(summed.dropna(axis=1, how="all"), right.astype(float), rtol=3e-5)


def test_the_solvency_form_gives_gross_and_net():
    book = load(FOLDER / "s190101_gross_and_net.xlsx", as_at=2023)
    assert list(book.names) == ["Gross", "Net"]
    youngest = book.cells().query("origin == 2023")[["paid", "incurred", "booked"]]
    # Row N of the form: paid, then paid plus RBNS, then paid plus the best estimate.
    assert youngest.to_numpy().tolist() == [
        [4008, 4008 + 4626, 4008 + 6608],
        [3206, 3206 + 3701, 3206 + 6608],
    ]
