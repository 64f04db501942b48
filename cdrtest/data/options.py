"""The reading options, the same on every command and in the config."""

from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cdrtest.errors import InputError
from cdrtest.options import Options


class AmbiguousInput(InputError):
    """A file that can be read in more than one way. `options` names the fields that settle it."""

    def __init__(self, message: str, *options: str) -> None:
        super().__init__(message)
        self.options = options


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
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    year_end: int | None = Field(None, ge=1, le=12)
    age_unit: Literal["years", "quarters", "months"] | None = None

    @field_validator("sheet", "key", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return (given,) if isinstance(given, str) else given

    @field_validator("as_at", mode="before")
    @classmethod
    def _date_as_text(cls, given: Any) -> Any:
        return f"{given:%Y-%m-%d}" if isinstance(given, date) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cumulative and (self.incremental or self.transactions):
            raise ValueError("--cumulative cannot go with --incremental or --transactions.")
        return self
