"""The base of every group of options, whether typed in a config, a form or a call."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from cdrtest.errors import InputError, suggest


def option(
    default: Any,
    label: str,
    help: str,
    *,
    metavar: str | None = None,
    flag: str | None = None,
    **limits: Any,
) -> Any:
    """Declare an option: its config key, flag, Python keyword and form field all come from this.

    `label` names it on the form, and `flag` on the command line if that differs from the key.
    A flag or a form gives text: a list of it for a tuple, and `NAME=VALUE` pairs for a dict.
    """
    shown: dict[str, Any] = {"metavar": metavar, "flag": flag}
    return Field(default, title=label, description=help, json_schema_extra=shown, **limits)


def _several(given: Any) -> Any:
    alone = isinstance(given, str | PathLike | Mapping) or not isinstance(given, Iterable)
    return (given,) if alone else tuple(given)


Several = BeforeValidator(_several)
"""Lets one value stand for a list of one."""


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return given

    @classmethod
    def checked(cls, given: Mapping[str, Any], where: str = "") -> Self:
        """These options, or an `InputError` that names each faulty key."""
        try:
            return cls.model_validate(dict(given))
        except ValidationError as error:
            faults = (
                (where, _path(fault["loc"]), fault["msg"].removeprefix("Value error, "))
                for fault in error.errors()
            )
            raise InputError("\n".join(": ".join(filter(None, f)) for f in faults)) from None


def _path(steps: tuple[int | str, ...]) -> str:
    return "".join(f"[{s + 1}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".")
