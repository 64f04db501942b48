"""The event that a person's terms stand for, and whether it still takes forecasts."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from typing import Any

from cdrtest.errors import InputError
from cdrtest.register.people.levels import Claims
from cdrtest.register.people.terms import TERMS, Terms, claim_reference
from cdrtest.register.store import Chain, to_json, today

Place = Callable[[int], str]
"""Where in a sheet the nth item came from, for messages."""
_in_order = itemgetter(*TERMS)


@contextmanager
def at(place: Place | None, row: int) -> Iterator[None]:
    """Puts the row's place before a refusal."""
    try:
        yield
    except InputError as error:
        if place:
            raise InputError(f"{place(row)}: {error} Nothing was recorded.") from None
        raise


def _terms(given: Terms) -> dict[str, Any]:
    terms = {name: getattr(given, name) for name in TERMS}
    return terms | {"due": given.due and given.due.isoformat()}


def _key(terms: Any) -> tuple[Any, ...]:
    """Equal for two events that are one."""
    wording, due, basis, group, claim, amount = _in_order(terms)
    claim = claim and claim_reference(claim).casefold()
    return wording.casefold(), due, basis.casefold(), group.casefold(), claim, amount


class EventFinder:
    def __init__(self, chain: Chain, items: Sequence[Terms]) -> None:
        self.chain = chain
        rows = chain.rows(
            'SELECT event, wording, due, basis, "group", claim, amount FROM entries '
            "WHERE kind = 'event' AND due IN (SELECT value FROM json_each(?))",
            to_json(list({str(item.due) for item in items})),
        )
        self.numbers = {_key(row): row["event"] for row in rows}
        self.unasked = defaultdict(list)
        for key in self.numbers.keys() - {_key(_terms(item)) for item in items}:
            self.unasked[key[:2]].append(key)

    def find(self, given: Terms) -> sqlite3.Row | None:
        key = _key(_terms(given))
        if given.event is None:
            return self.chain.event(self.numbers[key]) if key in self.numbers else None
        event = self.chain.event(given.event)
        for name, stated, held in zip(TERMS, key, _key(event), strict=True):
            if stated and stated != held:
                raise InputError(
                    f"Event {event['event']} has the {name} '{event[name] or ''}', and its "
                    "terms cannot change. Check the number, or word a new event."
                )
        return event

    def but_for_blanks(self, given: Terms) -> sqlite3.Row | None:
        """The one event that would match but for a column that its sheet has gained or lost."""
        key = _key(_terms(given))
        alike = [
            held
            for held in self.unasked[key[:2]]
            if all(a == b or not a or not b for a, b in zip(key, held, strict=True))
        ]
        return self.chain.event(self.numbers[alike[0]]) if len(alike) == 1 else None

    def enter(self, given: Terms) -> sqlite3.Row:
        terms = _terms(given)
        number = self.numbers[_key(terms)] = self.chain.new_event(**terms)
        return self.chain.event(number)


def is_level(event: sqlite3.Row) -> bool:
    """Is it a level of a large claim? A CDR event has an amount too, but no person set it."""
    return event["amount"] is not None and not event["triangles"]


def closed(chain: Chain, claims: Claims, event: sqlite3.Row) -> str:
    """Why the event takes no more forecasts; empty while it does."""
    if chain.outcome(event["event"]):
        return f"The outcome of event {event['event']} is known, so it takes no more forecasts."
    if event["triangles"] and chain.replaced(event["event"]):
        return "A later lock of the same year has replaced this event."
    if is_level(event):
        claim, level = claims.of(event["event"])
        if implied := claim.implies(level.amount):
            return f"{claim.known(implied)}, so the outcome of this level is known."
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
