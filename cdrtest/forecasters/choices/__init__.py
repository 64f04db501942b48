"""The user's reserving choices: read, checked against the data, and applied to an opening."""

from cdrtest.forecasters.choices.applying import Applied, reserving_method
from cdrtest.forecasters.choices.checks import prepare

__all__ = ["Applied", "prepare", "reserving_method"]
