"""Next year's triangles decide the locked CDR forecasts."""

import json
import math
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cdrtest.data import TriangleSet
from cdrtest.options.method import Method
from cdrtest.register.models import snapshots
from cdrtest.register.models.snapshots import RESTATED_COLUMNS, Comparison
from cdrtest.register.store import Chain, opened, to_json
from cdrtest.study.engine.books import Book

RESOLVED_COLUMNS = [
    *("event", "triangle", "valuation", "basis", "threshold_amount", "cdr", "outcome"),
    "restated_cdr",
]


@dataclass(frozen=True, eq=False)
class Resolution:
    resolved: pd.DataFrame
    """One row an outcome added, less those of events that a later lock has replaced.
    `restated_cdr` is what the history as it now stands would give."""
    restated: pd.DataFrame
    """The locked cells that these triangles show differently."""
    held: pd.DataFrame
    """event, triangle, basis and reason, where nothing was recorded for a lock of this book."""
    head: str

    @property
    def sentence(self) -> str:
        if self.resolved.empty:
            return "No open forecast was resolved by these triangles."
        above = (self.resolved["outcome"] == "yes").sum()
        return (
            f"Events resolved: {len(self.resolved):,}. The CDR passed its threshold in {above:,}."
        )

    @property
    def notes(self) -> list[str]:
        resolved, notes = self.resolved, []
        if len(self.restated):
            turned = (resolved["restated_cdr"] > resolved["threshold_amount"]) != (
                resolved["outcome"] == "yes"
            )
            notes.append(
                f"Locked cells that have been restated: {len(self.restated):,}. Outcomes rest on "
                "the locked cells and the new diagonal. New outcomes that the restated history "
                f"would turn: {turned.sum():,}."
            )
        for reason, rows in self.held.groupby("reason", sort=False):
            names = rows["triangle"].unique()
            listed = ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
            notes.append(f"Events left as they were: {len(rows):,} ({listed}). {reason}")
        return notes


def resolve(
    path: Path, books: Sequence[Book], accept: Collection[int] = (), correct: str = ""
) -> Resolution:
    """Decide each forecast on its locked cells, method and threshold, and the next diagonal.

    `accept` numbers the locks that are the same business although most of their history differs.
    `correct` is the reason for replacing outcomes that these triangles put differently.
    """
    with opened(path, write=True) as chain:
        loads = [snapshots.record(chain, "load", book) for book in books]
        return resolve_in(chain, dict(zip(loads, books, strict=True)), accept, correct.strip())


def resolve_in(
    chain: Chain, books: dict[int, Book], accept: Collection[int] = (), correct: str = ""
) -> Resolution:
    resolved, held, restated = [], [], []
    for load, book in books.items():
        for lock in chain.loads():
            years_on = book.triangles.last_valuation - snapshots.valuation_of(lock)
            # An outcome is corrected by its own year's triangles, never by later restatement.
            events = events_of(chain, lock["number"], open_only=years_on > 1)
            if years_on < 1 or not events:
                continue
            pair = Comparison(snapshots.triangles_of(chain, lock), book.triangles)
            accepted = lock["number"] in accept
            cells = pair.restated(lock["number"])
            ours = pair.locked.names[pair.same_business | accepted]
            current = {event["event"] for event in events if not chain.replaced(event["event"])}
            ours = ours.intersection([e["group"] for e in events if e["event"] in current])
            restated.append(cells[cells["triangle"].isin(ours)])
            for event, figures, reason in _decide(pair, lock, events, accepted):
                standing = chain.outcome(event["event"])
                if standing and (reason or _agrees(standing, figures["cdr"])):
                    continue
                if standing and not correct:
                    reason = (
                        "These triangles give another CDR. To correct it, use --correct REASON."
                    )
                case = event["event"], event["group"], snapshots.valuation_of(lock), event["basis"]
                if reason:
                    held += [(*case, reason)] * (event["event"] in current)
                    continue
                outcome = "yes" if figures["cdr"] > event["amount"] else "no"
                chain.append(
                    "outcome",
                    event=event["event"],
                    subject=event["subject"],
                    triangles=load,
                    outcome=outcome,
                    note=correct if standing else "",
                    detail=to_json(figures),
                )
                cdr = figures["cdr"]
                if event["event"] in current:
                    restated_cdr = figures.get("restated_cdr", cdr)
                    resolved.append((*case, event["amount"], cdr, outcome, restated_cdr))
    left = pd.DataFrame(held, columns=[*RESOLVED_COLUMNS[:4], "reason"])
    cells = pd.concat(restated) if restated else pd.DataFrame(columns=RESTATED_COLUMNS)
    return Resolution(
        pd.DataFrame(resolved, columns=RESOLVED_COLUMNS),
        cells.drop_duplicates(RESTATED_COLUMNS[1:], keep="last"),
        left[~left["event"].isin([row[0] for row in resolved])],
        chain.head,
    )


def events_of(chain: Chain, lock: int, open_only: bool = False) -> list[sqlite3.Row]:
    return chain.rows(
        "SELECT * FROM entries e WHERE kind = 'event' AND triangles = ? AND NOT (? AND EXISTS "
        "(SELECT 1 FROM entries WHERE kind = 'outcome' AND event = e.event))",
        lock,
        open_only,
    )


def _agrees(standing: sqlite3.Row, cdr: float) -> bool:
    """An event made void by hand stays so."""
    detail = standing["detail"]
    return not detail or math.isclose(json.loads(detail)["cdr"], cdr, rel_tol=1e-9)


def _decide(
    pair: Comparison, lock: sqlite3.Row, events: Sequence[sqlite3.Row], accepted: bool
) -> Iterator[tuple[sqlite3.Row, dict[str, Any], str]]:
    """Each event of the book that was loaded, with its figures or the reason why it has none."""
    method = Method.checked(json.loads(lock["detail"])["method"])
    measures = sorted({event["basis"].removesuffix("_ibnr") for event in events})
    cdrs, restated = (_cdrs(pair.spliced(now), measures, method) for now in (False, True))
    alike = {measure: set(pair.locked.names[pair.alike(measure)]) for measure in measures}
    loaded, same_book = set(pair.loaded.names), pair.same_business.any()
    for event in events:
        case = name, basis = event["group"], event["basis"]
        if name not in loaded:
            if same_book:
                yield event, {}, "No triangle has that name. If it has ended, make its events void."
            continue
        cdr, reason = cdrs[case], ""
        if math.isnan(cdr):
            reason = "The next diagonal is absent or incomplete."
        elif not accepted and name not in alike[basis.removesuffix("_ibnr")]:
            reason = (
                f"Most of the history differs from that locked from {lock['wording']}. If it is "
                f"the same business in the same units, use --accept {lock['number']}."
            )
        other = restated.get(case, math.nan)
        differs = math.isfinite(other) and not math.isclose(other, cdr, rel_tol=1e-9)
        yield event, {"cdr": cdr} | ({"restated_cdr": other} if differs else {}), reason


def _cdrs(
    triangles: TriangleSet, measures: Sequence[str], method: Method
) -> dict[tuple[str, str], float]:
    cdrs: dict[tuple[str, str], float] = {}
    for block in Book(triangles).blocks(triangles.last_valuation, measures, method):
        opening = block.opening
        cases = ((name, opening.basis) for name in opening.names.tolist())
        cdrs |= dict(zip(cases, opening.outcome(block.closing).cdr.tolist(), strict=True))
    return cdrs
