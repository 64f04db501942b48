"""The user's own model: its forecasts, and the outcomes that judge them."""

from pathlib import Path
from typing import Literal

from cdrtest.options.base import Options, option

Form = Literal["normal", "quantiles", "draws"]


class OwnModelOptions(Options):
    external: Path | None = option(
        None, "Your model's forecasts", "Test your own model's forecasts.", metavar="FILE"
    )
    external_form: Form | None = option(
        None, "Form of the forecasts", "Where that file holds more than one."
    )
