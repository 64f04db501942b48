"""This year's study beside last year's."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

CELL = ["source", "triangle", "origin", "age", "measure"]
CASE = ["triangle", "valuation", "basis"]
FIGURES = (
    *("scored", "events", "qps", "uncertainty", "reliability", "resolution", "skill"),
    "share_above_995",
)
MODEL = "model under test"
ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Edition:
    """What a pack holds of one study."""

    settings: Mapping[str, Any]
    summary: Mapping[str, Any]
    cases: pd.DataFrame
    """The model under test at the headline threshold."""
    cells: pd.DataFrame | None
    """source, triangle, origin, age and the measures; None where they were withheld."""


@dataclass(frozen=True, eq=False)
class Changes:
    """Each table has the columns `old` and `new`, blank where only one study has the row."""

    settings: pd.DataFrame
    """setting: those that changed, among them package versions and the hashes of input files."""
    cells: pd.DataFrame
    """source, triangle, origin, age, measure: history that was restated, dropped or filled in."""
    cases: pd.DataFrame
    """triangle, valuation, basis, figure: cases in both studies whose figures moved."""
    scores: pd.DataFrame
    """forecaster, basis, figure and change, at each study's headline threshold."""
    verdicts: pd.DataFrame
    """basis, test: every verdict, the overall ones first."""
    sentences: tuple[str, ...]


def changes(old: Edition, new: Edition) -> Changes:
    settings = _beside(["setting"], *(_settings(each.settings) for each in (old, new)))
    settings = settings[settings["old"] != settings["new"]]
    verdicts = _beside(["basis", "test"], _verdicts(old), _verdicts(new))
    scores = _beside(["forecaster", "basis", "figure"], _scores(old), _scores(new))
    cases = _beside([*CASE, "figure"], *(_figures(each.cases) for each in (old, new)))
    alone = cases[cases["figure"] == "cdr"][["old", "new"]].isna().sum()
    cases = _moved(cases.dropna())
    cells, history = _history(old.cells, new.cells)
    before, after = old.summary["verdict"], new.summary["verdict"]
    tests = verdicts[verdicts["test"] != "overall"]
    sentences = (
        f"The verdict is still {after}."
        if before == after
        else f"The verdict has moved from {before} to {after}.",
        f"Tests with another verdict: {(tests['old'] != tests['new']).sum()} of {len(tests)}.",
        history,
        f"Cases: {alone['old']:,} new, {alone['new']:,} no longer scored, "
        f"{len(cases[CASE].drop_duplicates()):,} with other figures than before.",
    )
    scores["change"] = scores["new"] - scores["old"]
    return Changes(settings.reset_index(drop=True), cells, cases, scores, verdicts, sentences)


def _beside(keys: list[str], old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Two tables of `keys` and `value`, joined in the order in which their rows first appear."""
    sides = {"old": old.set_index(keys)["value"], "new": new.set_index(keys)["value"]}
    return pd.concat(sides, axis=1, sort=False).reset_index()


def _moved(table: pd.DataFrame) -> pd.DataFrame:
    same = np.isclose(table["old"], table["new"], ROUNDING, ROUNDING, equal_nan=True)
    return table[~same].reset_index(drop=True)


def _settings(settings: Mapping[str, Any]) -> pd.DataFrame:
    def flat(name: str, value: Any) -> Iterator[tuple[str, str]]:
        if isinstance(value, Mapping):
            for key, item in value.items():
                yield from flat(f"{name}.{key}".lstrip("."), item)
        elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
            for k, item in enumerate(value, 1):
                yield from flat(f"{name}[{k}]", item)
        elif value not in (None, "", []):
            yield name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return pd.DataFrame(flat("", settings), columns=["setting", "value"])


def _verdicts(edition: Edition) -> pd.DataFrame:
    rows = [("all", "overall", edition.summary["verdict"])]
    rows += [(basis, "overall", word) for basis, word in edition.summary["verdicts"].items()]
    rows += [(test["basis"], test["test"], test["verdict"]) for test in edition.summary["tests"]]
    return pd.DataFrame(rows, columns=["basis", "test", "value"])


def _scores(edition: Edition) -> pd.DataFrame:
    names = {edition.summary["model"]: MODEL}
    rows = [
        (names.get(row["forecaster"], row["forecaster"]), row["basis"], figure, row[figure])
        for row in edition.summary["scores"]
        if row["threshold"] == edition.settings["thresholds"][0]
        for figure in FIGURES
    ]
    table = pd.DataFrame(rows, columns=["forecaster", "basis", "figure", "value"])
    return table.astype({"value": float})


def _figures(cases: pd.DataFrame) -> pd.DataFrame:
    return cases.melt(CASE, ["opening_reserve", "sd", "cdr"], "figure")


def _history(old: pd.DataFrame | None, new: pd.DataFrame | None) -> tuple[pd.DataFrame, str]:
    if old is None or new is None:
        withheld = "Cells cannot be compared, because a pack withholds them."
        return pd.DataFrame(columns=[*CELL, "old", "new"]), withheld
    cells = _beside(CELL, *(each.melt(CELL[:-1], None, "measure").dropna() for each in (old, new)))
    year = cells["origin"] + cells["age"] - 1
    triangle = [cells[key] for key in ("source", "triangle", "measure")]
    before = year.where(cells["old"].notna()).groupby(triangle).transform("max")
    # A new diagonal, triangle or measure is no restatement.
    restated = _moved(cells[year <= before])
    both = restated[["old", "new"]].notna()
    return restated, (
        f"Cells: {both.all(axis=1).sum():,} restated, {(~both['new']).sum():,} dropped, "
        f"{(~both['old']).sum():,} filled in, {(~(year <= before)).sum():,} new."
    )
