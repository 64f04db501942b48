"""Record people's forecasts and the outcomes that they enter."""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cdrtest.errors import InputError
from cdrtest.register.people.terms import TERMS, Judgement, Outcome, Terms
from cdrtest.register.store import Chain, Receipt, opened, to_json, today

Place = Callable[[int], str]
"""Where the nth item came from, for messages."""


@contextmanager
def _at(place: Place | None, row: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if place:
            raise InputError(f"{place(row)}: {error} Nothing was recorded.") from None
        raise


def _folded(value: Any) -> Any:
    return value.casefold() if isinstance(value, str) else value


def add(
    path: Path,
    judgements: Sequence[Judgement],
    place: Place | None = None,
    decided: Collection[int] = (),
) -> Receipt:
    """Record all or none. A forecaster's new figure for an event is a revision.

    Judgements with a `place` come from a sheet, which may be imported again as it grows. So one
    that repeats an earlier figure is no revision, and the `decided` rows must be held already.
    """
    with opened(path, write=True, create=any(j.event is None for j in judgements)) as chain:
        events = _Events(chain, judgements)
        spelling = {name.casefold(): name for name in chain.forecasters()}
        given: dict[tuple[int, str], dict[str, Any]] = {}
        added = stale = 0
        for row, judgement in enumerate(judgements):
            with _at(place, row):
                event = events.of(judgement, enter=True)
                name = spelling.setdefault(judgement.forecaster.casefold(), judgement.forecaster)
                figures = {
                    "event": event["event"],
                    "probability": judgement.probability,
                    "weight": judgement.weight,
                    "detail": to_json(judgement.cues) if judgement.cues else None,
                }
                if given.setdefault((event["event"], name), figures) != figures:
                    raise InputError(f"{name} has another figure for this event above. Keep one.")
                latest = chain.latest_forecast(event["subject"], name)
                if latest and holds(latest, figures):
                    continue
                if latest and latest["triangles"]:
                    raise InputError(f"'{name}' is a locked model. Give your own name.")
                entry = figures | {"forecaster": name, "note": judgement.note}
                if (
                    latest
                    and place
                    and any(holds(f, entry) for f in chain.of("forecast", event["event"]))
                ):
                    stale += 1
                    continue
                if row in decided:
                    raise InputError(
                        "this row shows its outcome, so it is no forecast. Leave it out, or "
                        "score such rows with `cdrtest score`."
                    )
                if reason := closed(chain, event):
                    raise InputError(reason)
                chain.append("forecast", subject=event["subject"], **entry)
                added += 1
    numbers = tuple(dict.fromkeys(event for event, _ in given))
    remark = (
        f"Rows passed over, since their figure has been revised: {stale:,}. "
        "To go back to such a figure, give its row a new note."
    )
    return Receipt(added, len(judgements) - added, numbers, chain.head, (remark,) * bool(stale))


def holds(entry: sqlite3.Row, figures: dict[str, Any]) -> bool:
    return all(entry[column] == value for column, value in figures.items())


class _Events:
    """Finds the event that terms stand for."""

    def __init__(self, chain: Chain, items: Sequence[Terms]) -> None:
        self.chain = chain
        rows = chain.rows(
            'SELECT event, wording, due, basis, "group", claim, amount FROM entries '
            "WHERE kind = 'event' AND due IN (SELECT value FROM json_each(?))",
            to_json(list({str(item.due) for item in items})),
        )
        self.numbers = {tuple(map(_folded, row[1:])): row[0] for row in rows}

    def of(self, given: Terms, enter: bool) -> sqlite3.Row:
        terms = {name: getattr(given, name) for name in TERMS}
        terms["due"] = given.due and given.due.isoformat()
        if given.event is not None:
            event = self.chain.event(given.event)
            for name, value in terms.items():
                if value and _folded(value) != _folded(event[name]):
                    raise InputError(
                        f"Event {event['event']} has the {name} '{event[name] or ''}', and its "
                        "terms cannot change. Check the number, or word a new event."
                    )
            return event
        key = tuple(map(_folded, terms.values()))
        if key not in self.numbers:
            if not enter:
                raise InputError("No event has exactly these terms. Give its number.")
            self.numbers[key] = self.chain.new_event(**terms)
        return self.chain.event(self.numbers[key])


def closed(chain: Chain, event: sqlite3.Row) -> str:
    """Why the event takes no more forecasts; empty while it does."""
    if chain.outcome(event["event"]):
        return f"The outcome of event {event['event']} is known, so it takes no more forecasts."
    if event["triangles"] and chain.replaced(event["event"]):
        return "A later lock of the same year has replaced this event."
    if event["due"] < today():
        return f"The due date, {event['due']}, has passed, so the outcome may be known."
    if event["triangles"] and chain.one(
        "SELECT 1 FROM entries later, entries lock WHERE lock.number = ? "
        "AND later.kind IN ('lock', 'load') AND later.number > lock.number "
        "AND json_extract(later.detail, '$.valuation') > json_extract(lock.detail, '$.valuation')",
        event["triangles"],
    ):
        return "Later triangles have been loaded, so the outcome may be known."
    return ""


def settle(path: Path, outcomes: Sequence[Outcome], place: Place | None = None) -> Receipt:
    """Record all or none. A different outcome for a resolved event is a correction."""
    given: dict[int, str] = {}
    added = 0
    with opened(path, write=True) as chain:
        events = _Events(chain, outcomes)
        for row, outcome in enumerate(outcomes):
            with _at(place, row):
                event = events.of(outcome, enter=False)
                if given.setdefault(event["event"], outcome.outcome) != outcome.outcome:
                    raise InputError("This event has another outcome above. Keep one.")
                added += _settle(chain, event, outcome)
    return Receipt(added, len(outcomes) - added, tuple(given), chain.head)


def _settle(chain: Chain, event: sqlite3.Row, given: Outcome) -> bool:
    number = event["event"]
    standing = chain.outcome(number)
    if standing and standing["outcome"] == given.outcome:
        return False
    if event["triangles"] and given.outcome != "void":
        raise InputError(
            f"Event {number} is a CDR forecast, which next year's triangles resolve. "
            "By hand it can only be made void."
        )
    if standing and not given.note:
        raise InputError(
            f"Event {number} is resolved as '{standing['outcome']}'. "
            "To correct that, give the reason in a note."
        )
    if given.outcome == "void" and not given.note:
        raise InputError(f"To make event {number} void, give the reason in a note.")
    chain.append(
        "outcome", subject=event["subject"], event=number, outcome=given.outcome, note=given.note
    )
    return True
