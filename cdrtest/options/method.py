"""The reserving actuary's choices, applied alike to forecast and outcome."""

import inspect
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    SerializerFunctionWrapHandler,
    ValidatorFunctionWrapHandler,
    field_serializer,
    field_validator,
    model_serializer,
    model_validator,
)

from cdrtest.options.base import Options, Several, option

LARGEST_TAIL = 20  # 102 means 102%, and must not pass as a factor
SigmaRule = Literal["mack", "log_linear"]
Projected = Literal["paid", "incurred"]
Tail = Annotated[float, Field(gt=0, lt=LARGEST_TAIL)]


def _percentage(given: Any) -> Any:
    typed = isinstance(given, str) and given.endswith("%")
    return float(given[:-1]) / 100 if typed else given


def _plausible(ratio: float) -> float:
    if not 0 <= ratio < 10:
        raise ValueError(f"{ratio:g} is no loss ratio. For 65%, write 0.65 or 65%")
    return ratio


def _reserving(given: Any) -> Any:
    if isinstance(given, str):
        return given if "(" in given else "_".join(given.lower().replace("-", " ").split())
    if isinstance(given, type) or not (hasattr(given, "fit") or hasattr(given, "ultimates")):
        raise ValueError("give a method's name, or an estimator such as chainladder.CapeCod()")
    return given


def as_text(reserving: Any) -> str:
    """A method's name, or the call that makes an estimator. This is what is stored."""

    def call(value: Any) -> str:
        if hasattr(value, "get_params") or hasattr(value, "ultimates"):
            given = value.get_params(deep=False) if hasattr(value, "get_params") else {}
            declared = inspect.signature(type(value)).parameters
            changed = (
                f"{name}={call(each)}"
                for name, each in given.items()
                if name not in declared or repr(each) != repr(declared[name].default)
            )
            return f"{type(value).__name__}({', '.join(changed)})"
        if isinstance(value, list):
            return f"[{', '.join(map(call, value))}]"
        if isinstance(value, tuple):
            return f"({', '.join(map(call, value))}{',' if len(value) == 1 else ''})"
        if isinstance(value, dict):
            return f"{{{', '.join(f'{call(k)}: {call(v)}' for k, v in value.items())}}}"
        return repr(value.item() if getattr(value, "shape", None) == () else value)

    return reserving if isinstance(reserving, str) else call(reserving)


Ratio = Annotated[float, BeforeValidator(_percentage), AfterValidator(_plausible)]
Years = Annotated[
    Annotated[int, Field(ge=1)] | None, BeforeValidator(lambda n: None if n == "all" else n)
]
Reserving = Annotated[Any, AfterValidator(_reserving), PlainSerializer(as_text, when_used="json")]


class Link(Options):
    """The link from `age`, in years from 1, to the next age. A field left out matches all."""

    origin: int
    age: int = Field(ge=1)
    triangle: str | None = None
    basis: Literal["paid", "incurred", "booked"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _typed(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if len(parts := given.rsplit(":", 2)) < 2:
            raise ValueError(f"write ORIGIN:AGE or TRIANGLE:ORIGIN:AGE, not '{given}'")
        return dict(zip(("age", "origin", "triangle"), reversed(parts), strict=False))


class Scoped(Options):
    """Applies to some triangles. A field left out matches all."""

    segment: str | None = None
    """A triangle's name, or a value of one of its keys."""
    basis: Projected | None = None


class LossRatio(Scoped):
    origin: int | None = None
    loss_ratio: Ratio


class OwnFactor(Scoped):
    """Selected at `valuation` for the step from `age`, in years from 1, to the next age."""

    valuation: int | None = None
    age: (
        Annotated[int, Field(ge=1, le=1000)]
        | Annotated[str, Field(pattern=r"^(tail|[1-9]\d*-ult)$")]
    )
    """`tail` follows the triangle's last age. `8-ult` is all that follows age 8."""
    factor: float = Field(gt=0)


class Choices(Options):
    """Those that may differ by segment and basis."""

    reserving: Reserving = option(
        "chain_ladder",
        "Reserving method",
        "Gives the ultimates. In Python, also an estimator or pipeline of chainladder.",
        metavar="chain_ladder|bornhuetter_ferguson|cape_cod",
    )
    youngest: Years = option(
        None,
        "Youngest origins only",
        "Use that method for the N youngest origins, and the chain ladder for the rest.",
        metavar="N",
    )
    average: Literal["volume", "simple"] = option(
        "volume", "Average of link ratios", "Weighted by volume, or simple."
    )
    last_years: Years = option(
        None,
        "Average over the last years",
        "Average each step's last N link ratios. The years roll forward at closing.",
        metavar="N",
    )
    drop_high: bool = option(False, "Drop the highest", "Drop each step's highest link ratio.")
    drop_low: bool = option(False, "Drop the lowest", "Drop each step's lowest link ratio.")
    tail: Tail | Literal["implied", "exponential", "inverse_power"] | dict[Projected, Tail] = (
        option(
            1.0,
            "Tail",
            "A tail factor, or the curve to fit. "
            "`implied` gives paid the oldest origin's ratio of incurred to paid.",
            metavar="FACTOR|implied|exponential|inverse_power",
        )
    )

    @field_validator("tail", mode="wrap")
    @classmethod
    def _one_message(cls, given: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(given)
        except ValueError:
            raise ValueError(
                'give a factor such as 1.02, "implied", "exponential", "inverse_power", '
                "or { paid = 1.05, incurred = 1.01 }"
            ) from None

    @property
    def selects(self) -> bool:
        """Are the factors or the tail anything but the plain chain ladder's?"""
        averages = self.average != "volume" or self.last_years or self.drop_high or self.drop_low
        return bool(averages) or self.tail in ("exponential", "inverse_power")


class SegmentChoices(Choices, Scoped):
    """Only the fields that are given replace the study's own."""

    loss_ratio: Ratio | None = None

    @model_validator(mode="before")
    @classmethod
    def _typed(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        scope, _, rest = given.partition("=")[0].rpartition(":")
        pairs = [pair.partition("=") for pair in given[len(scope) + 1 :].split(",")]
        if not scope or not rest or not all(equals for _, equals, _ in pairs):
            raise ValueError(f"write it as Motor:paid:reserving=cape_cod,youngest=2, not '{given}'")
        return _scope(scope) | {k.strip().replace("-", "_"): v.strip() for k, _, v in pairs}

    @property
    def changes(self) -> dict[str, Any]:
        return {n: getattr(self, n) for n in Choices.model_fields if n in self.model_fields_set}

    @model_serializer(when_used="json")
    def _as_given(self) -> dict[str, Any]:
        """A default that was given must be stored, and one that was not must not be."""
        given = {name: "all" if value is None else value for name, value in self.changes.items()}
        if "reserving" in given:
            given["reserving"] = as_text(self.reserving)
        rest = {"segment": self.segment, "basis": self.basis, "loss_ratio": self.loss_ratio}
        return {name: value for name, value in rest.items() if value is not None} | given


def _scope(text: str) -> dict[str, str]:
    """From SEGMENT, BASIS or SEGMENT:BASIS."""
    segment, _, basis = text.rpartition(":")
    if basis.strip().lower() not in ("paid", "incurred"):
        return {"segment": text.strip()}
    return {"basis": basis.strip().lower()} | ({"segment": segment.strip()} if segment else {})


def _by_scope(given: Any) -> Any:
    if isinstance(given, Mapping) and all(isinstance(each, Mapping) for each in given.values()):
        return [_scope(str(scope)) | dict(choices) for scope, choices in given.items()]
    return given


def _ratio_rows(given: Any, scope: Mapping[str, Any]) -> list[dict[str, Any]]:
    """From ratios by segment, by origin, or by segment and then origin."""
    if not hasattr(given, "items"):
        return [{**scope, "loss_ratio": given}]
    rows = []
    for key, each in given.items():
        by_origin = not isinstance(key, str) or (scope and key.isdigit())
        rows += _ratio_rows(each, {**scope, **({"origin": key} if by_origin else _scope(key))})
    return rows


class Method(Choices):
    loss_ratio: Ratio | tuple[LossRatio, ...] | Path | None = option(
        None,
        "Prior loss ratio",
        "For Bornhuetter-Ferguson: one ratio, or a table of segment, origin and loss_ratio.",
        metavar="RATIO|FILE",
    )
    factors: tuple[OwnFactor, ...] | Path | None = option(
        None,
        "Your own factors",
        "Your selected factors: a table of segment, basis, valuation, age and factor.",
        metavar="FILE",
    )
    by_segment: Annotated[tuple[SegmentChoices, ...], Several, BeforeValidator(_by_scope)] = option(
        (),
        "Method by segment",
        "Other choices for a segment, a basis or both: Motor:paid:reserving=cape_cod,youngest=2",
        metavar="[SEGMENT:][BASIS:]KEY=VALUE,...",
    )
    sigma_rule: SigmaRule = option("mack", "Last sigma", "For a step that has a single link.")
    window: int | None = option(
        None, "Window", "Estimate from the last N diagonals only.", metavar="N", ge=2
    )
    exclude: tuple[Link, ...] = option(
        (), "Links left out", "Leave out the link from this age.", metavar="[TRIANGLE:]ORIGIN:AGE"
    )
    extend_horizon: bool = option(
        False,
        "Closing runs one age further",
        "Let the closing projection run one age further than the forecast.",
    )

    @field_validator("loss_ratio", "factors", mode="plain")
    @classmethod
    def _table(cls, given: Any, field: Any) -> Any:
        """A file or a DataFrame is kept as it is, and read once the study starts."""
        if given is None or hasattr(given, "columns"):
            return given
        ratios = field.field_name == "loss_ratio"
        if isinstance(given, str | PathLike) and not (ratios and _is_number(given)):
            return Path(given)
        if ratios and hasattr(given, "items"):
            given = _ratio_rows(given, {})
        if isinstance(given, list | tuple):
            return tuple(map((LossRatio if ratios else OwnFactor).model_validate, given))
        if not ratios:
            raise ValueError("give a file or a DataFrame with the columns age and factor")
        return LossRatio.model_validate({"loss_ratio": given}).loss_ratio

    @field_serializer("loss_ratio", "factors", mode="wrap", when_used="json")
    def _rows(self, given: Any, _: SerializerFunctionWrapHandler) -> Any:
        if isinstance(given, tuple):
            return [row.model_dump(exclude_none=True) for row in given]
        return str(given) if isinstance(given, Path) else given

    @property
    def is_plain(self) -> bool:
        """Is it the volume-weighted chain ladder with a fixed tail, for every triangle?"""
        others = self.factors is not None or self.by_segment or self.selects
        return not others and self.reserving == "chain_ladder"

    def with_changes(self, *rules: SegmentChoices) -> Self:
        return self.model_copy(update={k: v for rule in rules for k, v in rule.changes.items()})

    def describe(self) -> list[str]:
        """The method in plain sentences: the study's own, and then each segment's."""
        from cdrtest.options.method_words import describe

        return describe(self)


def _is_number(given: Any) -> bool:
    return isinstance(given, str) and not given.strip("0123456789.,%-+ ")
