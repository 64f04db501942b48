"""Feedback to each forecaster and to the team."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.errors import InputError, suggest
from cdrtest.register.history import history
from cdrtest.register.scoring import slices
from cdrtest.register.scoring.advice import advice, worst_misses
from cdrtest.register.scoring.cues import CueModel, cue_model
from cdrtest.register.scoring.slices import FIGURES, TEAM, Period
from cdrtest.register.store import today
from cdrtest.validation import Score, score

FEW = 30


@dataclass(frozen=True, eq=False)
class Feedback:
    """Tables of scores have a label, then `FIGURES`. Only a latest figure counts, unless said."""

    forecaster: str
    sentence: str
    advice: list[str]
    """What to change: each range of probability that is out, which way and by how much."""
    misses: pd.DataFrame
    """event, wording, forecaster, probability and outcome of the worst forecasts."""
    notes: list[str]
    score: Score | None
    """None until a probability is resolved."""
    forecasters: pd.DataFrame
    """Every person, the team and every model."""
    by_lead: pd.DataFrame
    """The latest figure given within each band of time to the due date."""
    revisions: pd.DataFrame
    """The first estimate and the last, where there were two or more."""
    by_period: pd.DataFrame
    """By when the forecast was made, with the change in QPS and its 95% interval."""
    weights: pd.DataFrame
    """weight, n, hits, hit_rate and its 95% interval, from low to high."""
    cues: CueModel | None

    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that say something, by title, with the columns that a forecaster needs."""
        shown = ["forecast", "observed", "cases", "band_low", "band_high"]
        tables = {
            "Worst misses": self.misses,
            "Reliability": self.score.bins[shown] if self.score else None,
            "By lead time": self.by_lead if len(self.by_lead) > 1 else None,
            "First estimate against revised": self.revisions,
            "One period against the next": self.by_period if len(self.by_period) > 1 else None,
            "Confidence weights": self.weights,
            "The forecaster beside a model of them": self.cues.scores if self.cues else None,
            "Weight given to each cue": self.cues.terms if self.cues else None,
            "Everyone": self.forecasters,
        }
        rest = ["events", "uncertainty", "remainder"]
        return {
            title: table.drop(columns=rest, errors="ignore").dropna(axis=1, how="all")
            for title, table in tables.items()
            if table is not None and len(table)
        }

    def content(self) -> dict[str, Any]:
        """For JSON."""
        figures = (*FIGURES, "qps_interval", "skill_interval", "calibration_p_value", "bins")
        return vars(self) | {
            "score": self.score and {name: getattr(self.score, name) for name in figures},
            "cues": self.cues and vars(self.cues),
        }


def feedback(path: Path, forecaster: str = "", period: Period = "year") -> Feedback:
    """For one forecaster, or for the team: every person, or the first model if there is none."""
    everyone = history(path).forecasts
    people = everyone[~everyone["model"]]
    if forecaster or (people.empty and len(everyone)):
        name = find_forecaster(everyone, forecaster or everyone["forecaster"].iloc[0])
        forecasts = everyone[everyone["forecaster"] == name]
    else:
        name, forecasts = TEAM, people
    stated = forecasts[forecasts["probability"].notna()]
    scored = slices.resolved(stated)
    latest = scored[scored["latest"]]
    overall = None
    if len(latest):
        clusters = slices.clusters(latest)
        overall = score(
            probability=latest["probability"], event=latest["happened"], clusters=clusters
        )
    one_person = stated["forecaster"].nunique() == 1 and not stated["model"].any()
    return Feedback(
        name,
        _sentence(overall),
        advice(overall, latest["probability"]) if overall else [],
        worst_misses(latest),
        caveats(forecasts),
        overall,
        slices.by_forecaster(everyone),
        slices.by_lead(scored),
        slices.by_revision(scored),
        slices.by_period(latest, period),
        slices.hit_rates(
            slices.resolved(forecasts[forecasts["weight"].notna() & forecasts["latest"]])
        ),
        cue_model(stated) if one_person else None,
    )


def find_forecaster(forecasts: pd.DataFrame, typed: str) -> str:
    names = {name.casefold(): name for name in forecasts["forecaster"].unique()}
    if typed.strip().casefold() not in names:
        raise InputError(f"There is no forecaster '{typed}'. {suggest(typed, names.values())}")
    return str(names[typed.strip().casefold()])


def _sentence(result: Score | None) -> str:
    if result is None:
        return "No probability has been resolved yet."
    text = (
        f"Of {result.n:,} resolved, {result.events:,} happened, where the probabilities "
        f"expected {result.event_rate.expected * result.n:,.1f}. "
    )
    if result.n < FEW:
        return text + "That is too few to tell skill from luck."
    if result.calibration_p_value < 0.05:
        text += "Reliability is poor: the outcomes do not bear out what was said. "
    else:
        text += "No fault in reliability can be shown. "
    if np.isnan(result.skill):
        return text + "Skill cannot be measured while all outcomes are alike."
    low, high = result.skill_interval
    luck = "" if low > 0 or high < 0 else ", which may be luck"
    return text + (
        f"The QPS is {abs(result.skill):.0%} {'better' if result.skill > 0 else 'worse'} than "
        f"always forecasting the average rate{luck}."
    )


def caveats(forecasts: pd.DataFrame) -> list[str]:
    """What a reader must know of the forecasts that are, and are not, in the scores."""
    rows = forecasts[forecasts["latest"]]
    waiting = rows["outcome"].isna()
    scored = rows["outcome"].isin(["yes", "no"]) & rows["probability"].notna()
    counts = {
        "Forecasts still open": waiting,
        "Open although their due date has passed": waiting & (rows["due"] < today()),
        "Made void, and not scored": rows["outcome"] == "void",
        "Scored, but locked after the year forecast had ended, so not shown to precede the "
        "outcome": scored & (rows["lead_days"] < 0),
        "Resolved ahead of a due date still to come, which may favour events that happen": scored
        & (rows["due"] > today()),
    }
    return [f"{text}: {found.sum():,}." for text, found in counts.items() if found.any()]
