"""The reading options, the same on every command and in the config."""

from typing import Literal

from cdrtest.options import Options


class ReadOptions(Options):
    measure: Literal["paid", "incurred"] | None = None
    incremental: bool = False
    cumulative: bool = False
    transactions: bool = False
    as_at: int | str | None = None
    sheet: tuple[str, ...] = ()
    range: str | None = None
    column: dict[str, str] = {}  # noqa: RUF012
    key: tuple[str, ...] = ()
