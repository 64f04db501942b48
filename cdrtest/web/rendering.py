"""Pages from templates, and refusals in the form that the caller reads."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'"
)
HEADINGS = {
    **{"n": "Resolved", "events": "Happened", "qps": "QPS", "lead": "Lead time"},
    **{"forecast": "Said", "observed": "Came true", "cases": "Forecasts", "change": "Change"},
    **{"band_low": "Chance allows from", "band_high": "to", "low": "95% from", "high": "to"},
    **{"change_low": "95% from", "change_high": "to", "log_odds": "Log odds", "of": "", "by": ""},
    **{"q75": "75%", "q90": "90%", "q95": "95%", "q99": "99%", "q995": "99.5%", "sd": "SD"},
    **{"beyond_q995": "Chance that claims pass it", "cdr": "CDR", "share_above_995": "Above 99.5%"},
    **{"restated_cdr": "CDR on restated history", "old": "Before", "new": "After"},
    **{"at_least": "Chance of at least this", "passed": "Highest level passed"},
}
FIELDS = (
    *("measure", "cumulative", "incremental", "transactions", "as-at", "year-end", "age-unit"),
    *("decimal", "date-order", "range", "sheet", "key", "column", "threshold", "valuations"),
    *("segment", "tail", "window", "forecaster", "accept", "correct"),
)
SHARES = {
    *("qps", "uncertainty", "reliability", "resolution", "remainder", "skill", "forecast"),
    *("observed", "band_low", "band_high", "change", "change_low", "change_high", "hit_rate"),
    *("low", "high", "probability", "at_least", "beyond_q995", "threshold", "share_above_995"),
}


def number(value: Any, share: bool = False) -> str:
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return "–"
    if share:
        text = "<0.1%" if 1e-9 < value < 0.0005 else f"{value:z,.1%}"
    elif isinstance(value, int):
        text = str(value) if abs(value) < 10_000 else f"{value:,}"  # years take no comma
    else:
        text = f"{value:z,.0f}" if abs(value) >= 1000 else f"{value:z.4g}"
    return text.replace("-", "−")


def heading(column: Any) -> str:
    return HEADINGS.get(column, str(column).replace("_", " ").capitalize())


def cells(frame: pd.DataFrame) -> Iterator[list[str]]:
    for row in frame.to_dict("records"):
        if "figure" in row:  # a long table, which names the figure in each row
            share = row["figure"] in SHARES
            row = {k: number(x, share and isinstance(x, float)) for k, x in row.items()}
            row["figure"] = heading(row["figure"])
        yield [number(value, name in SHARES) for name, value in row.items()]


def ticks(top: float) -> list[float]:
    """Round numbers from 0 to at least `top`."""
    unit = 10.0 ** math.floor(math.log10(top / 4)) if top > 0 else 1
    step = next(unit * k for k in (1, 2, 5, 10) if unit * k * 5 >= top)
    return [step * k for k in range(max(math.ceil(top / step - 1e-9), 1) + 1)]


def short(amount: float) -> str:
    for size, letter in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if amount >= size:
            return f"{amount / size:g}{letter}"
    return f"{amount:g}"


def flags(message: str) -> Markup:
    """A command line's message, with each --option that has a field shown as that field."""

    def field(match: re.Match[str]) -> str:
        return f"<b>{match[1].replace('-', ' ').capitalize()}</b>"

    return Markup(re.sub(rf"--({'|'.join(FIELDS)})(?![\w-])", field, str(escape(message))))


def pairs(names: Iterable[str]) -> list[tuple[str, str]]:
    """Options of a menu that are shown as they are sent."""
    return [(name, name) for name in names]


TEMPLATES = Environment(
    loader=PackageLoader("cdrtest.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.filters |= {f.__name__: f for f in (number, heading, cells, ticks, short, flags, pairs)}


def page(request: Request, name: str, status: int = 200, **values: Any) -> Response:
    """A page that carries an `error` has the status 422, unless given another."""
    status = 422 if values.get("error") and status == 200 else status
    text = TEMPLATES.get_template(f"{name}.html").render(path=request.scope["path"], **values)
    return HTMLResponse(text.encode(errors="replace"), status, {"Content-Security-Policy": POLICY})


def go(address: str) -> Response:
    return RedirectResponse(address, 303)


def refusal(
    request: Request, status: int, message: str, extra: Mapping[str, Any] | None = None
) -> Response:
    if request.scope["path"].startswith("/api/"):
        content = json.dumps({"detail": message, **(extra or {})})
        return Response(content, status, media_type="application/json")
    return page(request, "refusal", status, error=message)
