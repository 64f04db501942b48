from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cdrtest.errors import InputError
from cdrtest.options.segments import SEGMENTS, SegmentOptions
from cdrtest.study.segments import segments_of, standard_correlation


def typed(segment):
    return SegmentOptions.checked({"segments": {"*": segment}}).segments["*"]


@pytest.mark.parametrize(
    ("given", "name"),
    [
        (8, "assistance"),
        (" 5 ", "general liability"),
        ("General_Liability insurance", "general liability"),
        ("motor liability", "motor vehicle liability"),
        ("Fire", "fire and other damage to property"),
        ("marine", "marine, aviation and transport"),
        ("Non-proportional property reinsurance", "non-proportional property"),
        ("workers compensation", "workers' compensation"),
        ("Medical expenses", "medical expense"),
        *((name, name) for name in SEGMENTS),
    ],
)
def test_a_segment_is_taken_by_number_or_name(given, name):
    assert typed(given) == name


@pytest.mark.parametrize("given", ["motor", "liability", "casualty", "health", "", 0, 13, True])
def test_a_doubtful_segment_is_refused(given):
    with pytest.raises(InputError, match=r"could be|no segment"):
        typed(given)


def test_a_name_prevails_over_a_key_and_a_key_over_the_rest():
    keys = pd.DataFrame({"company": ["A", "A", "B"], "line": ["car", "home", "car"]})
    book = SimpleNamespace(names=pd.Index(["A/car", "A/home", "B/car"]), keys=keys)
    given = {"B/car": typed(2), "car": typed(1), "*": typed(4)}
    found = segments_of(given, [book])
    assert {name: s.number for name, s in found.items()} == {"A/car": 1, "A/home": 4, "B/car": 2}
    with pytest.raises(InputError, match="Did you mean 'home'"):
        segments_of({"hom": typed(4)}, [book])


def test_the_correlations_are_those_of_annexes_iv_and_xv():
    whole = standard_correlation(list(SEGMENTS.values()))
    assert (whole == whole.T).all()
    assert np.linalg.eigvalsh(whole).min() > 0
    lines = [SEGMENTS[typed(s)] for s in (1, 1, 4, 5, "medical", "income")]
    assert standard_correlation(lines)[0].tolist() == [1, 1, 0.25, 0.5, 0, 0]
    assert standard_correlation(lines)[4].tolist() == [0, 0, 0, 0, 1, 0.5]
