"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or usage. The message names the file, the place and the remedy."""

    reworded: str | None = None
    """The message in the caller's terms, such as Python keywords in place of flags."""

    @property
    def message(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return self.reworded or self.message


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped word to the right one."""
    choices = list(known)
    close = get_close_matches(word, choices, n=1)
    if close:
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else ''}."
