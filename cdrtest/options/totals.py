"""How an insurer's lines are joined into its total."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator

from cdrtest.options.base import Options, option

Matrix = dict[str, dict[str, float]] | tuple[tuple[float, ...], ...]
"""By the names of the lines, or as rows in the order of the lines."""


class TotalOptions(Options):
    correlation: float | Literal["standard"] | Path | Matrix | None = option(
        None,
        "Correlation between lines",
        "One number, `standard` for Annex IV, or a file that holds a matrix with the lines' "
        "names. By default Annex IV if segments are given, and otherwise 0.25. A model's own "
        "joint simulations prevail.",
        metavar="X|standard|FILE",
        union_mode="left_to_right",
    )

    @field_validator("correlation", mode="before")
    @classmethod
    def _as_given(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = _typed(given.strip())
        if isinstance(given, int | float) and not -1 <= given <= 1:
            raise ValueError(f"{given:g} is not from -1 to 1. For 25%, write 0.25 or 25%")
        if hasattr(given, "columns"):  # a DataFrame, in which half of the matrix may be blank
            if not any(isinstance(label, str) for label in given.columns):
                return given.to_numpy().tolist()
            if given.shape[1] == len(given) + 1:
                given = given.set_index(given.columns[0])
            return {
                str(row): {str(column): x for column, x in values.dropna().items()}
                for row, values in given.iterrows()
            }
        return given.tolist() if hasattr(given, "tolist") else given


def _typed(text: str) -> float | str | Path:
    if number := re.fullmatch(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)) ?(%?)", text):
        return float(number[1].replace(",", ".")) / (100 if number[2] else 1)
    return "standard" if text.lower() == "standard" else Path(text)
