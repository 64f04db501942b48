"""The base of every group of options, whether typed in a config, a form or a call."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from cdrtest.errors import InputError, suggest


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
