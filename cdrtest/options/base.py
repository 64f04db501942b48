"""The base of every group of options, whether typed in a config, a form or a call."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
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
    takes: str | None = None,
    **limits: Any,
) -> Any:
    """Declare an option: its config key, flag, Python keyword and form field all come from this.

    `label` names it on the form, and `flag` on the command line if that differs from the key.
    A flag or a form gives text: a list of it for a tuple, and `NAME=VALUE` pairs for a dict.
    `takes` overrules that, as `value`, `list`, `pairs`, or `tables` for what no flag can say.
    """
    shown: dict[str, Any] = {"metavar": metavar, "flag": flag, "takes": takes}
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

    def given(self) -> dict[str, Any]:
        """The options that were set, in the shape of a config. Python objects stay as they are."""
        return {name: _given(getattr(self, name)) for name in self.model_fields_set}

    def with_paths(self, change: Callable[[Path], Path]) -> Self:
        """A copy in which every path, at any depth, is changed."""

        def changed(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(changed, value))
            if isinstance(value, Options):
                return value.with_paths(change)
            return change(value) if isinstance(value, Path) else value

        return self.model_copy(update={k: changed(getattr(self, k)) for k in self.model_fields_set})


def _given(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_given, value))
    return value.given() if isinstance(value, Options) else value


def _path(steps: tuple[int | str, ...]) -> str:
    return "".join(f"[{s + 1}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".")
