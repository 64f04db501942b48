"""Forecasts stored now and scored later, in one SQLite file. Each function takes its path."""

from cdrtest.register.claims import LargeClaims, large_claims
from cdrtest.register.history import TABLES
from cdrtest.register.importing import import_judgements, import_outcomes
from cdrtest.register.judgements import add, settle
from cdrtest.register.listing import Event, Events, event, events, forecasters
from cdrtest.register.locking import Lock, lock
from cdrtest.register.resolving import Resolution, resolve
from cdrtest.register.scores import Evidence, Feedback, evidence, feedback
from cdrtest.register.store import NotFound, Receipt, Verification, exists, verify
from cdrtest.register.terms import Judgement, Outcome

__all__ = [
    "TABLES", "Event", "Events", "Evidence", "Feedback", "Judgement", "LargeClaims", "Lock",
    "NotFound", "Outcome", "Receipt", "Resolution", "Verification", "add", "event", "events",
    "evidence", "exists", "feedback", "forecasters", "import_judgements", "import_outcomes",
    "large_claims", "lock", "resolve", "settle", "verify",
]  # fmt: skip
