"""The reading options, the same on every command and in the config."""

from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cdrtest.errors import InputError, suggest
from cdrtest.options import Options

ROLES = (
    *("origin", "age", "valuation", "claim", "ignore"),
    *("paid", "incurred", "case", "bulk", "ibnr", "booked", "premium"),
)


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

    def named(self) -> list[tuple[str, str]]:
        """Each role and name in `column`. One role takes several names as `a|b`."""
        return [(role, name) for role, names in self.column.items() for name in names.split("|")]

    @field_validator("column")
    @classmethod
    def _known_roles(cls, given: dict[str, str]) -> dict[str, str]:
        for role, names in given.items():
            if role not in ROLES:
                raise ValueError(f"unknown role '{role}'. {suggest(role, ROLES)}")
            if not all(name.strip() for name in names.split("|")):
                raise ValueError(f"'{role}' needs the name of a column.")
        return given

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
