"""What a person states: an event's terms, a judgement of it, and its outcome."""

import math
import re
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cdrtest.options.base import Options

TERMS = ("wording", "due", "basis", "group", "claim", "amount")
"""Two events with the same terms, letter case aside, are one."""
WHOLE_NUMBER = re.compile(r"\s*(\d+)[.,]00?\s*")


def _probability(given: Any) -> Any:
    if isinstance(given, str):
        text = given.strip().replace(",", ".")
        try:
            given = float(Decimal(text.removesuffix("%")).scaleb(-2 * text.endswith("%")))
        except ArithmeticError:
            raise ValueError(f"cannot read '{given}'. Write 0.3 or 30%") from None
    if isinstance(given, int | float) and not 0 <= given <= 1:
        raise ValueError("must be from 0 to 1, or 0% to 100%. For three in ten, write 0.3 or 30%")
    return given


def _money(given: Any) -> Any:
    """As people type it: 150000, 150,000.50, 150 000 or 150.000,50."""
    if not isinstance(given, str):
        return given
    text = re.sub(r"[\s'’]", "", given).replace("−", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError(
            f"is {text} meant as {text.replace('.', '')} or as {float(text):g}? Type that"
        )
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text):
        text = text.replace(",", "")
    elif re.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?", text):
        text = text.replace(".", "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"cannot read '{given}'. Write a number, such as 150000") from None


def _number_or_text(text: str) -> float | str:
    try:
        number = _money(text)
    except ValueError:
        return text
    return number if math.isfinite(number) else text


def _day(given: Any) -> Any:
    try:
        return given if isinstance(given, date) else date.fromisoformat(str(given).strip())
    except ValueError:
        raise ValueError(f"cannot read '{given}'. Write the day as 2030-12-31") from None


def _cues(given: Any) -> Any:
    """NAME=VALUE lines, as a command or a form gives them."""
    if not isinstance(given, list):
        return given
    pairs = [str(line).partition("=") for line in given if str(line).strip()]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise ValueError("write each as NAME=VALUE, such as litigated=yes")
    return {name: _number_or_text(value) for name, _, value in pairs}


def _outcome(given: Any) -> Any:
    word = str(given).strip().lower().removesuffix(".0")
    return "yes" if word in ("y", "true", "1") else "no" if word in ("n", "false", "0") else word


def _tidy(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())


def claim_reference(given: Any) -> Any:
    """A spreadsheet or a program may have turned claim 17 into the number 17.0."""
    text = str(given) if isinstance(given, (int, float)) else given
    whole = WHOLE_NUMBER.fullmatch(text) if isinstance(text, str) else None
    return whole[1] if whole else text


Text = Annotated[str, Field(max_length=2000), AfterValidator(_tidy)]
Money = Annotated[float, BeforeValidator(_money)]
Reference = Annotated[Text, BeforeValidator(claim_reference)]


class Terms(Options):
    """An event, by its number or by its terms. Terms beside a number must be that event's."""

    event: int | None = None
    wording: Text = ""
    due: Annotated[date, BeforeValidator(_day)] | None = None
    basis: Text = ""
    """Currency, inflation and discounting."""
    group: Text = ""
    claim: Reference = ""
    """Events on one claim are levels of the same deterioration, and are not added up."""
    amount: Money | None = Field(None, gt=0, le=1e15)
    """By which the claim deteriorates, if the event happens."""

    @model_validator(mode="after")
    def _identified(self) -> Self:
        if self.event is None and not (self.wording and self.due):
            raise ValueError("give the event's wording and due date, or its number")
        return self


class Judgement(Terms):
    """A probability or a confidence weight for an event."""

    forecaster: Text = ""
    probability: Annotated[float, BeforeValidator(_probability)] | None = None
    weight: int | None = Field(None, ge=1, le=5)
    """Confidence that the event will happen, from 1 (barely) to 5 (almost certain)."""
    cues: Annotated[dict[Text, float | Text], BeforeValidator(_cues)] = Field(default_factory=dict)
    note: Text = ""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.forecaster:
            raise ValueError("give the forecaster's name")
        if (self.probability is None) == (self.weight is None):
            both = "" if self.weight is None else ", but not both"
            raise ValueError(f"give a probability or a confidence weight{both}")
        return self


class Outcome(Terms):
    outcome: Annotated[Literal["yes", "no", "void"], BeforeValidator(_outcome)]
    """`void` is for an event that cannot be decided. It is counted, and not scored."""
    note: Text = ""
    """The reason, which a correction or a void event must have."""


class Settlement(Options):
    """How a large claim ended. `group` and `basis` are needed only to tell two claims apart."""

    claim: Reference = ""
    event: int | None = None
    """In place of the claim: the number of any of its levels."""
    amount: Money = Field(ge=-1e15, le=1e15)
    """By which it deteriorated: 0 if it did not, and below 0 for a saving."""
    group: Text | None = None
    basis: Text | None = None
    note: Text = ""
    """The reason, which a correction must have."""
