"""Events that have an amount, gathered into the claims whose levels they are."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cdrtest.register.people.terms import claim_reference
from cdrtest.register.store import Chain, today


@dataclass(slots=True, eq=False)
class Level:
    """The event that a claim deteriorates by `amount` or more."""

    event: int
    name: str
    """The claim's reference, or the wording if it names none."""
    group: str
    basis: str
    due: str
    amount: float
    outcome: str | None
    settled_at: float | None


@dataclass(frozen=True, eq=False)
class Claim:
    name: str
    group: str
    basis: str
    current: bool
    """False for levels whose due date has passed, on a claim that has levels due later."""
    levels: list[Level]

    @property
    def settled_at(self) -> float | None:
        return next((x.settled_at for x in self.levels if x.settled_at is not None), None)

    @property
    def passed(self) -> float:
        """The highest level that is known to have been passed, or 0."""
        return max((x.amount for x in self.levels if x.outcome == "yes"), default=0.0)

    @property
    def missed(self) -> float:
        """The lowest level that is known not to have been reached."""
        return min((x.amount for x in self.levels if x.outcome == "no"), default=math.inf)

    @property
    def decided(self) -> bool:
        return all(level.outcome or self.implies(level.amount) for level in self.levels)

    def implies(self, amount: float) -> str:
        """The outcome that a level must have, given what is known; empty if it could be either."""
        if self.settled_at is not None:
            return "yes" if self.settled_at >= amount else "no"
        return "yes" if amount <= self.passed else "no" if amount >= self.missed else ""

    def known(self, outcome: str) -> str:
        """What it is that implies this outcome, as the start of a sentence."""
        if self.settled_at is not None:
            return f"Claim '{self.name}' was settled at {self.settled_at:,.15g}"
        if outcome == "yes":
            return f"Claim '{self.name}' has passed {self.passed:,.15g}"
        return f"Claim '{self.name}' did not reach {self.missed:,.15g}"

    def contradiction(self, level: Level) -> str:
        """Why this level's outcome cannot stand beside the others; empty if it can."""
        if level.outcome not in ("yes", "no"):
            return ""
        if self.settled_at is not None:
            possible = level.outcome == self.implies(level.amount)
        elif level.outcome == "yes":
            possible = level.amount < self.missed
        else:
            possible = level.amount > self.passed
        other = "no" if level.outcome == "yes" else "yes"
        return "" if possible else self.known(other)


class Claims:
    """The claims of a register, read when they are first asked for."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self._by_event: dict[int, Level] = {}

    @cached_property
    def _by_name(self) -> dict[str, list[Level]]:
        by_name = defaultdict(list)
        for level in self._read():
            by_name[level.name.casefold()].append(level)
        return by_name

    def _read(self, only: str = "1") -> list[Level]:
        rows = self.chain.rows(
            """SELECT e.event, coalesce(nullif(e.claim, ''), e.wording), e."group", e.basis,
                e.due, e.amount, o.outcome, o.amount
            FROM entries e LEFT JOIN entries o ON o.number = (
                SELECT max(number) FROM entries WHERE kind = 'outcome' AND event = e.event)
            WHERE e.kind = 'event' AND e.amount NOT NULL AND e.triangles IS NULL AND """
            + only
        )
        levels = [Level(row[0], claim_reference(row[1]), *row[2:]) for row in rows]
        self._by_event.update((level.event, level) for level in levels)
        return levels

    def all(self) -> list[Claim]:
        return [claim for levels in self._by_name.values() for claim in _tell_apart(levels)]

    def named(self, name: str) -> list[Claim]:
        return _tell_apart(self._by_name.get(name.casefold(), []))

    def of(self, event: int) -> tuple[Claim, Level]:
        """For an event of people's that has an amount."""
        by_name = self._by_name
        if event not in self._by_event:  # entered since the rest were read
            (new,) = self._read(f"e.event = {event:d}")
            by_name[new.name.casefold()].append(new)
        level = self._by_event[event]
        return next(claim for claim in self.named(level.name) if level in claim.levels), level


def _tell_apart(levels: Sequence[Level]) -> list[Claim]:
    """Levels of one name are one claim, unless they state different groups, bases or times."""
    claims = []
    for group, in_group in _split(levels, "group"):
        for basis, alike in _split(in_group, "basis"):
            last = min(max(level.due for level in alike), today())
            by_date = defaultdict(list)
            for level in sorted(alike, key=lambda level: level.amount):
                by_date[min(level.due, last)].append(level)
            name = alike[0].name
            claims += [Claim(name, group, basis, due == last, x) for due, x in by_date.items()]
    return claims


def _split(levels: Sequence[Level], term: str) -> list[tuple[str, list[Level]]]:
    """By what they state for a term. A blank goes with the rest, if those agree."""
    parts = defaultdict(list)
    for level in levels:
        parts[getattr(level, term).casefold()].append(level)
    if len(parts) == 2 and "" in parts:
        blank = parts.pop("")
        next(iter(parts.values())).extend(blank)
    return [(getattr(part[0], term), part) for part in parts.values()]
