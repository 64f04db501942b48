"""What a back-test is asked to do."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from cdrtest.errors import suggest
from cdrtest.forecasters.external import Form
from cdrtest.forecasters.method import Method
from cdrtest.options import Options
from cdrtest.study.roster import FORECASTERS


def _years(given: Any) -> Any:
    if isinstance(given, str) and given.strip().lower() in ("all", "latest"):
        return given.strip().lower()
    years: set[int] = set()
    for part in given.split(",") if isinstance(given, str) else np.ravel(given).tolist():
        span = re.fullmatch(r"\s*(\d{1,4})\s*(?:[-–:]\s*(\d{1,4})\s*)?", str(part))
        if not span or int(span[2] or span[1]) < int(span[1]):
            raise ValueError(f"cannot read '{part}'. Give all, latest, 2006 or 2003-2007")
        years.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return _some(tuple(sorted(years)))


def _several(given: Any) -> Any:
    return (given,) if np.isscalar(given) else given


def _percentage(given: Any) -> Any:
    return float(given[:-1]) / 100 if isinstance(given, str) and given.endswith("%") else given


def _plausible(share: float) -> float:
    if abs(share) >= 5:
        raise ValueError(f"that is {share:g} times the reserve. For 10%, write 0.1 or 10%")
    return share


def _some(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("give at least one, or leave this out")
    return _once(values)


def _once(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(value for k, value in enumerate(values) if value not in values[:k])


def _forecaster(name: str) -> str:
    if name not in FORECASTERS:
        raise ValueError(f"no forecaster '{name}'. {suggest(name, FORECASTERS)}")
    return name


Several = BeforeValidator(_several)
Distinct = AfterValidator(_some)
Valuations = Annotated[Literal["all", "latest"] | tuple[int, ...], BeforeValidator(_years)]
Threshold = Annotated[float, BeforeValidator(_percentage), AfterValidator(_plausible)]
ForecasterName = Annotated[str, AfterValidator(_forecaster)]
Basis = Literal["paid", "incurred", "booked"]


class Settings(Options):
    valuations: Valuations = "all"
    """Opening years."""
    thresholds: Annotated[tuple[Threshold, ...], Several, Distinct] = (0.1,)
    """Shares of the opening reserve. The first is the headline."""
    threshold_on: Literal["own", "incurred"] = "own"
    """With `incurred`, every basis takes its money threshold from the incurred reserve."""
    bases: Annotated[tuple[Basis, ...], Several, AfterValidator(_once)] = ()
    """By default, those of paid and incurred that the data hold."""
    forecasters: Annotated[tuple[ForecasterName, ...], Several, Distinct] = ("mw_normal",)
    """The first is the model under test; the rest are challengers."""
    method: Method = Method()
    seed: int = Field(0, ge=0)
    draws: int = Field(10_000, ge=1_000, le=1_000_000)
    segments: dict[str, Annotated[int, Field(ge=1, le=12)]] = Field(default_factory=dict)
    """The Solvency II segment, by a triangle's name or one of its key values; `*` for the rest."""
    external: Path | None = None
    external_form: Form | None = None

    @property
    def decimal(self) -> str | None:
        """The decimal mark of the external file, where it is ambiguous."""
        return None


def nested(options: Mapping[str, Any]) -> dict[str, Any]:
    """One flat set of options, as a call, a command or a form gives them, in a config's shape."""
    plural = {"threshold": "thresholds", "forecaster": "forecasters", "basis": "bases"}
    given = {plural.get(key, key): value for key, value in options.items() if value is not None}
    method = {key: given.pop(key) for key in Method.model_fields if key in given}
    return {"method": method, **given} if method else given


def settings_from(options: Mapping[str, Any]) -> Settings:
    return Settings.checked(nested(options))
