"""What the user adds to an evidence pack."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from cdrtest.options.base import Options

Topic = Literal[
    "summary", "scope", "data", "method", "tests", "results", "comparison", "surprises",
    "assumptions", "sensitivity", "challengers", "outlook", "register", "limits", "findings",
]  # fmt: skip


def _as_text(given: Any) -> Any:
    return str(given) if isinstance(given, date | int) else given


Text = Annotated[str, BeforeValidator(_as_text)]


class Finding(Options):
    finding: str
    owner: str = ""
    action: str = ""
    due: Text = ""
    test: Literal[
        "tail", "spread", "bias", "uniformity", "events", "calibration", "skill", None
    ] = None
    """The test whose result this answers. It then stands beside that result."""


class Report(Options):
    title: str = "Back-test of the one-year claims development result"
    entity: str = ""
    scope: str = ""
    unit: str = ""
    """What amounts are in, such as "EUR thousands"."""
    preparer: str = ""
    reviewer: str = ""
    commentary: dict[Topic, str] = {}  # noqa: RUF012
    """The preparer's own words, by section. A blank line starts a paragraph."""
    findings: tuple[Finding, ...] = ()
    withhold_inputs: bool = False
    """Keep the cells, the external forecasts and the register out of the pack."""
    register_file: Path | None = None
