import numpy as np
import pytest

from cdrtest.data.checks import check
from tests.synthetic import triangle_set


def findings(origin, age, change):
    rng = np.random.default_rng(0)
    paid = (rng.uniform(900, 1100, (10, 10, 1)) * 0.8 ** np.arange(10)[:, None]).cumsum(axis=1)
    triangles = triangle_set(paid=paid, incurred=np.full_like(paid, 1e6))
    paid[origin, age - 1] *= change
    found = check(triangles)
    return {(row.check, row.origin - 2001, row.age) for row in found.itertuples()}


def test_clean_data_have_no_findings():
    assert findings(0, 1, 1) == set()


@pytest.mark.parametrize(("origin", "age"), [(2, 1), (2, 2), (2, 4), (2, 8), (0, 10), (9, 1)])
@pytest.mark.parametrize("change", [10, 0.1, 100])
def test_a_slip_is_found_in_its_own_cell(origin, age, change):
    slips = {f for f in findings(origin, age, change) if f[0] != "falling cumulative"}
    assert slips == {("out by a power of ten", origin, age)}


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (np.nan, "gap"),
        (-1, "negative cumulative"),
        (0.7, "falling cumulative"),
        (2, "outlying link ratio"),
        (500, "paid above incurred"),
    ],
)
def test_each_check_finds_its_fault(change, name):
    assert (name, 3, 4) in findings(3, 4, change)
