"""A user's own reserves and outcomes, which judge their model in place of triangles."""

import json
import math
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.output import plain
from cdrtest.register.store import Chain, to_json
from cdrtest.study.engine.own_book import OwnBook

COLUMNS = ["triangle", "valuation", "basis", "opening_reserve", "cdr"]
TOLERANCE = 1e-3


def record(chain: Chain, kind: str, book: OwnBook) -> int:
    """The number of the entry that holds this table. It is added only if there is none."""
    rows = book.outcomes[COLUMNS].sort_values(COLUMNS[:3]).to_numpy(object)
    detail = to_json({"outcomes": plain(rows)})
    for entry in entries(chain):
        if entry["detail"] == detail and kind in (entry["kind"], "own load"):
            return int(entry["number"])
    return chain.append(kind, wording=book.source.encode(errors="replace").decode(), detail=detail)


def entries(chain: Chain) -> list[sqlite3.Row]:
    return chain.rows(
        "SELECT * FROM entries WHERE kind IN ('own lock', 'own load') ORDER BY number"
    )


def table_of(entry: sqlite3.Row) -> pd.DataFrame:
    rows = pd.DataFrame(json.loads(entry["detail"])["outcomes"], columns=COLUMNS)
    return rows.astype({"opening_reserve": float, "cdr": float})


def same_business(one: pd.DataFrame, other: pd.DataFrame) -> set[str]:
    """The lines of both, less those in which most of the reserves that both give differ."""
    both = one.merge(other, on=COLUMNS[:3]).dropna(
        subset=["opening_reserve_x", "opening_reserve_y"]
    )
    close = np.isclose(both["opening_reserve_x"], both["opening_reserve_y"], rtol=TOLERANCE)
    share = pd.Series(close, dtype=float).groupby(both["triangle"].to_numpy()).mean()
    return (set(one["triangle"]) & set(other["triangle"])) - set(share.index[share < 0.5])


def decide(
    book: OwnBook, lock: sqlite3.Row, events: Sequence[sqlite3.Row], accepted: bool
) -> Iterator[tuple[sqlite3.Row, dict[str, Any], str]]:
    """Each event of a year that has ended, with its CDR or the reason why it has none."""
    ended = book.outcomes.dropna(subset="cdr")[COLUMNS].to_numpy(object)
    known = {(line, year, basis): (reserve, cdr) for line, year, basis, reserve, cdr in ended}
    same = same_business(table_of(lock), book.outcomes)
    for event in events:
        locked = json.loads(event["detail"])
        case = event["group"], locked["valuation"], event["basis"]
        if case not in known:
            if same and locked["valuation"] in book.history:
                yield (
                    event,
                    {},
                    "The outcomes lack that line. If it has ended, make its events void.",
                )
            continue
        reserve, cdr = map(float, known[case])
        reason = ""
        if not accepted and not math.isclose(reserve, locked["reserve"], rel_tol=TOLERANCE):
            reason = (
                f"The opening reserve differs from that locked from {lock['wording']}. If it is "
                f"the same business in the same units, use --accept {lock['number']}."
            )
        yield event, {"cdr": cdr}, reason
