import json

import pandas as pd
import pytest

from cdrtest import InputError
from cdrtest.evidence import diff


def test_next_years_pack_shows_what_changed(made, tmp_path, cli):
    cells = pd.read_csv(made.folder / "book.csv")
    restated = (
        (cells["segment"] == "東京海上") & (cells["origin"] == 2002) & (cells["valuation"] == 2007)
    )
    was = cells.loc[restated, "paid"].item()
    cells.loc[restated, "paid"] += 500
    diagonal = cells.query("valuation == 2008 and origin > 2001").assign(valuation=2009)
    pd.concat([cells, diagonal]).to_csv(tmp_path / "later.csv", index=False)
    cli("run", tmp_path / "later.csv", "--threshold", "5%", "--out", tmp_path / "later")

    found = diff(made.pack, tmp_path / "later")
    (cell,) = found.cells.to_numpy().tolist()
    assert cell == pytest.approx(["1", "東京海上", 2002, 6, "paid", was, was + 500])
    assert f"1 restated, 0 dropped, 0 filled in, {2 * len(diagonal)} new" in found.sentences[2]
    assert found.settings.set_index("setting").loc["thresholds"].tolist() == ["[0.1]", "[0.05]"]
    assert set(found.cases["triangle"]) == {"東京海上"}
    scored = found.scores.query("forecaster == 'model under test' and figure == 'scored'")
    assert scored[["old", "new", "change"]].to_numpy().tolist() == [[15, 20, 5]] * 2
    assert found.sentences[0] == "The verdict is still inconclusive."
    printed = json.loads(cli("diff", made.pack, tmp_path / "later", "--json").out)
    assert printed["sentences"] == list(found.sentences)


def test_an_edited_pack_is_not_compared(made, pack):
    (pack / "summary.json").write_text("{}", encoding="utf-8")
    with pytest.raises(InputError, match="changed after the pack was written"):
        diff(made.pack, pack)
