import json

import pandas as pd

from cdrtest import register
from cdrtest.output import json_text


def test_evidence_holds_only_totals_and_comes_back_from_json(path, judge, decide, study, cells):
    register.lock(path, study(cells, 2006))
    judge("Smith v Acme is lost", claim="C-4711", amount=5, note="Counsel is gloomy")
    decide(judge("Jones settles", 0.75, cues={"solicitor": "Dodson"}), "yes", "Paid on Friday")
    evidence = register.evidence(path)
    text = json_text(evidence.content())
    for private in ("Smith", "4711", "gloomy", "Jones", "Dodson", "Friday", "motor", "book2006"):
        assert private not in text
    again = register.Evidence.from_content(json.loads(text))
    pd.testing.assert_frame_equal(again.scores, evidence.scores, check_exact=True)
    assert again.scores["qps"].tolist() == [0.25**2]
    assert (again.head, again.entries) == (register.verify(path).head, 18)
    assert again.notes[0] == "Forecasts still open: 7."
