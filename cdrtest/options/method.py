"""The reserving actuary's choices, applied alike to forecast and outcome."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator, model_validator

from cdrtest.options.base import Options, option

SigmaRule = Literal["mack", "log_linear"]
Tail = Annotated[float, Field(gt=0, lt=20)]  # 102 means 102%, and must not pass as a factor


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


class Method(Options):
    sigma_rule: SigmaRule = option("mack", "Last sigma", "For a step that has a single link.")
    window: int | None = option(
        None, "Window", "Estimate from the last N diagonals only.", metavar="N", ge=2
    )
    exclude: tuple[Link, ...] = option(
        (), "Links left out", "Leave out the link from this age.", metavar="[TRIANGLE:]ORIGIN:AGE"
    )
    tail: Tail | Literal["implied"] | dict[Literal["paid", "incurred"], Tail] = option(
        1.0,
        "Tail",
        "A tail factor. `implied` gives paid the oldest origin's ratio of incurred to paid.",
        metavar="FACTOR|implied",
    )
    extend_horizon: bool = option(
        False,
        "Closing runs one age further",
        "Let the closing projection run one age further than the forecast.",
    )

    @field_validator("tail", mode="wrap")
    @classmethod
    def _one_message(cls, given: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(given)
        except ValueError:
            raise ValueError(
                'give a factor such as 1.02, "implied", or { paid = 1.05, incurred = 1.01 }'
            ) from None
