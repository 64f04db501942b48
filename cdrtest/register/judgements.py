"""People's forecasts and the outcomes that they enter."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cdrtest.errors import InputError
from cdrtest.options import Options
from cdrtest.register.store import Chain, Receipt, opened, to_json, today

TERMS = ("wording", "due", "basis", "group", "claim", "amount")
"""Two events with the same terms, letter case aside, are one."""
Place = Callable[[int], str]
"""Where the nth item came from, for messages."""


def _probability(given: Any) -> Any:
    if isinstance(given, str):
        text = given.strip().replace(",", ".")
        try:
            given = float(Decimal(text.removesuffix("%")).scaleb(-2 * text.endswith("%")))
        except ArithmeticError:
            raise ValueError(f"cannot read '{given}'. Write 0.3 or 30%") from None
    if isinstance(given, int | float) and not 0 <= given <= 1:
        raise ValueError("must be from 0 to 1, or 0% to 100%. For three in ten, write 0.3 or 30%")
    return given


def _day(given: Any) -> Any:
    try:
        return given if isinstance(given, date) else date.fromisoformat(str(given).strip())
    except ValueError:
        raise ValueError(f"cannot read '{given}'. Write the day as 2030-12-31") from None


def _cues(given: Any) -> Any:
    """NAME=VALUE lines, as a command or a form gives them."""
    if not isinstance(given, list):
        return given
    pairs = [str(line).partition("=") for line in given if str(line).strip()]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise ValueError("write each as NAME=VALUE, such as litigated=yes")
    return {name: value for name, _, value in pairs}


def _outcome(given: Any) -> Any:
    word = str(given).strip().lower().removesuffix(".0")
    return "yes" if word in ("y", "true", "1") else "no" if word in ("n", "false", "0") else word


def _tidy(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())


Text = Annotated[str, Field(max_length=2000), AfterValidator(_tidy)]


class Judgement(Options):
    """A probability or a confidence weight, for a numbered event or for one that it words."""

    forecaster: Text = ""
    event: int | None = None
    wording: Text = ""
    due: Annotated[date, BeforeValidator(_day)] | None = None
    basis: Text = ""
    """Currency, inflation and discounting."""
    group: Text = ""
    claim: Text = ""
    """Events on one claim are levels of the same deterioration, and are not added up."""
    amount: float | None = Field(None, gt=0, le=1e18)
    """By which the claim deteriorates, if the event happens."""
    probability: Annotated[float, BeforeValidator(_probability)] | None = None
    weight: int | None = Field(None, ge=1, le=5)
    """Confidence that the event will happen, from 1 (barely) to 5 (almost certain)."""
    cues: Annotated[dict[Text, float | Text], BeforeValidator(_cues)] = Field(default_factory=dict)
    note: Text = ""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.forecaster:
            raise ValueError("give the forecaster's name")
        if (self.probability is None) == (self.weight is None):
            raise ValueError("give a probability or a confidence weight, but not both")
        if self.event is None and not (self.wording and self.due):
            raise ValueError("give the event's wording and due date, or its number")
        return self


class Outcome(Options):
    event: int
    outcome: Annotated[Literal["yes", "no", "void"], BeforeValidator(_outcome)]
    """`void` is for an event that cannot be decided. It is counted, and not scored."""
    note: Text = ""
    """The reason, which a correction or a void event must have."""


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if place:
            raise InputError(f"{place}: {error} Nothing was recorded.") from None
        raise


def folded(value: Any) -> Any:
    return value.casefold() if isinstance(value, str) else value


def add(path: Path, judgements: Sequence[Judgement], place: Place = lambda _: "") -> Receipt:
    """Record all or none. A forecaster's new figure for an event is a revision."""
    with opened(path, write=True, create=any(j.event is None for j in judgements)) as chain:
        events = _Events(chain, {str(j.due) for j in judgements})
        spelling = {name.casefold(): name for name in chain.forecasters()}
        given: dict[tuple[int, str], dict[str, Any]] = {}
        added = 0
        for row, judgement in enumerate(judgements):
            with _at(place(row)):
                event = events.of(judgement)
                name = spelling.setdefault(judgement.forecaster.casefold(), judgement.forecaster)
                figures = {
                    "event": event["event"],
                    "probability": judgement.probability,
                    "weight": judgement.weight,
                    "detail": to_json(judgement.cues) if judgement.cues else None,
                }
                if given.setdefault((event["event"], name), figures) != figures:
                    raise InputError(f"{name} has another figure for this event above. Keep one.")
                added += _forecast(chain, event, name, figures, judgement.note)
    numbers = tuple(dict.fromkeys(event for event, _ in given))
    return Receipt(added, len(judgements) - added, numbers, chain.head)


class _Events:
    """Finds the event that a judgement is about, and enters it if it is new."""

    def __init__(self, chain: Chain, days: set[str]) -> None:
        self.chain = chain
        rows = chain.rows(
            'SELECT event, wording, due, basis, "group", claim, amount FROM entries '
            "WHERE kind = 'event' AND due IN (SELECT value FROM json_each(?))",
            to_json(list(days)),
        )
        self.numbers = {tuple(map(folded, row[1:])): row[0] for row in rows}

    def of(self, judgement: Judgement) -> sqlite3.Row:
        terms = {name: getattr(judgement, name) for name in TERMS}
        terms["due"] = judgement.due and judgement.due.isoformat()
        if judgement.event is not None:
            event = self.chain.event(judgement.event)
            for name, value in terms.items():
                if value and folded(value) != folded(event[name]):
                    raise InputError(
                        f"Event {event['event']} has the {name} '{event[name] or ''}', and its "
                        "terms cannot change. Word a new event."
                    )
            return event
        key = tuple(map(folded, terms.values()))
        if key not in self.numbers:
            self.numbers[key] = self.chain.new_event(**terms)
        return self.chain.event(self.numbers[key])


def _forecast(
    chain: Chain, event: sqlite3.Row, name: str, figures: dict[str, Any], note: str
) -> bool:
    latest = chain.latest_forecast(event["subject"], name)
    if latest and all(latest[column] == value for column, value in figures.items()):
        return False
    if latest and latest["triangles"]:
        raise InputError(f"'{name}' is a locked model. Give your own name.")
    if reason := closed(chain, event):
        raise InputError(reason)
    chain.append("forecast", subject=event["subject"], forecaster=name, note=note, **figures)
    return True


def closed(chain: Chain, event: sqlite3.Row) -> str:
    """Why the event takes no more forecasts; empty while it does."""
    if chain.outcome(event["event"]):
        return f"The outcome of event {event['event']} is known, so it takes no more forecasts."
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


def settle(path: Path, outcomes: Sequence[Outcome], place: Place = lambda _: "") -> Receipt:
    """Record all or none. A different outcome for a resolved event is a correction."""
    given: dict[int, str] = {}
    added = 0
    with opened(path, write=True) as chain:
        for row, outcome in enumerate(outcomes):
            with _at(place(row)):
                if given.setdefault(outcome.event, outcome.outcome) != outcome.outcome:
                    raise InputError(f"Event {outcome.event} has another outcome above. Keep one.")
                added += _settle(chain, outcome)
    return Receipt(added, len(outcomes) - added, tuple(given), chain.head)


def _settle(chain: Chain, given: Outcome) -> bool:
    event, standing = chain.event(given.event), chain.outcome(given.event)
    if standing and standing["outcome"] == given.outcome:
        return False
    if event["triangles"] and given.outcome != "void":
        raise InputError(
            f"Event {given.event} is a CDR forecast, which next year's triangles resolve. "
            "By hand it can only be made void."
        )
    if standing and not given.note:
        raise InputError(
            f"Event {given.event} is resolved as '{standing['outcome']}'. "
            "To correct that, give the reason in a note."
        )
    if given.outcome == "void" and not given.note:
        raise InputError(f"To make event {given.event} void, give the reason in a note.")
    chain.append("outcome", subject=event["subject"], **given.model_dump())
    return True
