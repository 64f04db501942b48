"""Lock a model's forecasts of next year's CDR, with the cells and method that they rest on."""

import json
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from cdrtest.data import TriangleSet
from cdrtest.errors import InputError
from cdrtest.register.models import snapshots
from cdrtest.register.models.resolving import Resolution, events_of, resolve_in
from cdrtest.register.models.snapshots import Comparison
from cdrtest.register.store import Chain, Receipt, holds, opened, to_json, today
from cdrtest.study.config import Config, Source
from cdrtest.study.engine.backtest import Progress, count_reasons
from cdrtest.study.engine.books import Book
from cdrtest.study.engine.forecasting import LEVELS
from cdrtest.study.engine.outlook import run_outlook

Case = tuple[str, str, float]
"""Triangle, basis and threshold."""


@dataclass(frozen=True, eq=False)
class Lock:
    receipt: Receipt
    notes: list[str]
    resolution: Resolution
    """What the same triangles did to the forecasts of earlier years."""


def lock(path: Path, config: Config, progress: Progress = lambda _: None) -> Lock:
    """Lock every forecast from the latest diagonal. Locking that year again is a revision."""
    books = config.books()
    for source, book in zip(config.source, books, strict=True):
        _refuse_hidden_diagonal(source, book)
    outlook = run_outlook(books, config, progress)
    outlook.require_forecasts(", ".join(book.source for book in books))
    method = config.method.model_dump(mode="json")
    events: list[int] = []
    tally = Counter[str]()
    with opened(path, create=True) as chain:
        numbers = [snapshots.record(chain, "lock", book, method=method) for book in books]
        for number, book in zip(numbers, books, strict=True):
            rows, triangles = outlook.forecasts, book.triangles
            current = rows["valuation"] == triangles.last_valuation
            rows = rows[current & rows["triangle"].isin(triangles.names)]
            _refuse_known(chain, book, rows["triangle"])
            known, subjects = _earlier(chain, number, triangles)
            for row in rows.to_dict("records"):
                case = row["triangle"], row["basis"], row["threshold"]
                if case not in known:
                    known[case] = _new_event(chain, number, subjects.get(case), row)
                events.append(known[case])
                tally[_forecast(chain, known[case], row)] += 1
        resolution = resolve_in(chain, dict(zip(numbers, books, strict=True)))
    notes = []
    if len(outlook.exclusions):
        notes.append(f"Not forecast ({count_reasons(outlook.exclusions)}).")
    if stale := len(outlook.forecasts) - tally.total():
        notes.append(f"Not locked, since their triangles stop before the latest year: {stale:,}.")
    if tally["revised"]:
        notes.append("This revises an earlier lock of the same year. The last forecast is scored.")
    if late := [due for book in books if (due := _due(book.triangles.last_valuation)) < today()]:
        notes.append(
            f"The year forecast ended on {min(late)}, so these are marked as locked late: "
            "the register cannot show that their outcome was unknown."
        )
    added = tally["new"] + tally["revised"]
    receipt = Receipt(added, tally["held"], tuple(dict.fromkeys(events)), chain.head)
    return Lock(receipt, notes, resolution)


def _due(valuation: int) -> str:
    # Origins numbered from 1 name no year, so theirs is taken to be the present one.
    return f"{min(valuation + 1, 9999) if valuation >= 1000 else today()[:4]}-12-31"


def _refuse_hidden_diagonal(source: Source, book: Book) -> None:
    if source.as_at is None:
        return
    valuation = book.triangles.last_valuation
    try:
        latest = source.model_copy(update={"as_at": None}).book().triangles.last_valuation
        shown = latest > valuation
    except InputError:
        # Later cells may be projections, which is certain only while their year is not over.
        shown = _due(valuation) < today()
    if shown:
        raise InputError(
            f"{book.source} already shows what followed {valuation}, so a forecast made at "
            f"{valuation} cannot be locked. Leave out --as-at, or use `cdrtest backtest`."
        )


def _refuse_known(chain: Chain, book: Book, names: pd.Series) -> None:
    triangles = book.triangles
    for entry in chain.loads():
        if snapshots.valuation_of(entry) <= triangles.last_valuation:
            continue
        pair = Comparison(triangles, snapshots.triangles_of(chain, entry))
        # Every file of a single triangle gives it the same name, so there the cells must tell.
        same = pair.same_business | (len(triangles) > 1)
        known = triangles.names[same & pair.shows_later & triangles.names.isin(names)]
        if len(known):
            raise InputError(
                f"{book.source}: what followed {triangles.last_valuation} for '{known[0]}' is "
                f"known from {entry['wording']} (entry {entry['number']}), so nothing was locked. "
                "Lock the latest triangles."
            )


def _earlier(
    chain: Chain, number: int, triangles: TriangleSet
) -> tuple[dict[Case, int], dict[Case, int]]:
    """This lock's own events, and the subjects of other locks of the same business and year."""
    own, subjects = {}, {}
    for entry in chain.loads():
        if snapshots.valuation_of(entry) != triangles.last_valuation:
            continue
        pair = Comparison(triangles, snapshots.triangles_of(chain, entry))
        same = set(triangles.names[pair.same_business])
        for event in events_of(chain, entry["number"]):
            if event["group"] not in same:
                continue
            if (outcome := chain.outcome(event["event"])) and outcome["triangles"]:
                raise InputError(
                    f"The outcome of event {event['event']}, on '{event['group']}' at "
                    f"{triangles.last_valuation}, is known, so nothing was locked."
                )
            case = event["group"], event["basis"], json.loads(event["detail"])["threshold"]
            subjects[case] = event["subject"]
            if entry["number"] == number:
                own[case] = event["event"]
    return own, subjects


def _new_event(chain: Chain, lock: int, subject: int | None, row: dict[Hashable, Any]) -> int:
    return chain.new_event(
        subject,
        triangles=lock,
        wording=f"The {row['basis']} CDR of {row['triangle']} in {row['valuation'] + 1} is above "
        f"{row['threshold'] * 100:g}% of the opening reserve",
        due=_due(row["valuation"]),
        basis=row["basis"],
        group=row["triangle"],
        amount=row["threshold"] * row["reserve"],
        detail=to_json({name: row[name] for name in ("valuation", "threshold", "reserve")}),
    )


def _forecast(
    chain: Chain, event: int, row: dict[Hashable, Any]
) -> Literal["new", "revised", "held"]:
    # Scores on different bases or thresholds are not comparable, so each has its own name.
    name = f"{row['forecaster']} on {row['basis']} at {row['threshold'] * 100:g}%"
    subject, lock = (chain.event(event)[column] for column in ("subject", "triangles"))
    figures = {
        "event": event,
        "probability": row["probability"],
        "detail": to_json({figure: row[figure] for figure in ("mean", "sd", *LEVELS)}),
    }
    latest = chain.latest_forecast(subject, name)
    if chain.outcome(event) or (latest and holds(latest, figures)):
        return "held"
    chain.append("forecast", subject=subject, triangles=lock, forecaster=name, **figures)
    return "revised" if latest else "new"
