"""Whether a positive amount is a loss. It is taken from a label, and never from the numbers."""

import re

from cdrtest.data.own_model.headings import LOSS, PROFIT, words
from cdrtest.data.own_model.sheets import Sheet
from cdrtest.data.questions import AmbiguousInput, Choice
from cdrtest.options.own_model import Sign

PLAIN = {
    "triangle",
    "valuation",
    "basis",
    "mean",
    "sd",
    "cdr",
    "level",
    "opening_reserve",
    "actual",
}
"""cdrtest's own headings, whose sign is documented."""

_PLUS = r"\bpositi(?:ve?|f)s?\b|\+(?:ve)?|> ?0"
_SIGN = rf"(?:{_PLUS}|\bnegati(?:ve?|f)s?\b|-ve|< ?0)"
_WAY = rf"\b(?:{LOSS}|{PROFIT})\b"
_VERB = r"\b(?:is|are|means?|indicates?|denotes?|represents?)\b"
_LINK = (
    rf"(?:[ =:(-]|{_VERB}|\b(?:as|an?|shown|values?|amounts?|numbers?|figures?|sign|cdr|results?"
    r"|development|movements?|reserves?)\b)*"
)
_BRACKETED = re.compile(rf"({_WAY}) ?/ ?\({_WAY}\)|\({_WAY}\) ?/ ?({_WAY})")
# These use the same words, and say nothing of the sign: profit/loss, loss reserves, loss + LAE.
_NEUTRAL = re.compile(
    rf"{_WAY} ?(?:/|&|and|or|und) ?{_WAY}|\b(?:of|stop|financial|paid) loss(?:es)?\b"
    r"|\bloss (?:reserves?|ratios?|adjustment)|(?<=\w) ?\+(?!ve) ?(?=\w)"
)
_DEFINITION = re.compile(rf"{_SIGN}\)?(?={_LINK}(?:=|{_VERB})){_LINK}{_WAY}")
_STATEMENTS = re.compile(f"{_WAY}{_LINK}{_SIGN}"), re.compile(rf"{_SIGN}{_LINK}{_WAY}")


def stated_signs(text: str) -> set[Sign]:
    """What a positive amount is said to be: by `loss positive`, or by `Release/(strengthening)`."""
    text = text[:500].casefold().replace("_", " ")
    said = [f"{before}{after} positive" for before, after in _BRACKETED.findall(text)]
    text = _NEUTRAL.sub(";", text)
    said += _DEFINITION.findall(text)
    said += [found for each in _STATEMENTS for found in each.findall(_DEFINITION.sub(";", text))]
    return {
        "loss" if bool(re.search(LOSS, each)) == bool(re.search(_PLUS, each)) else "profit"
        for each in said
    }


def named_signs(heading: str) -> set[Sign]:
    """The same for a column of results, whose name alone can say it, as `Deterioration` does."""
    names: dict[Sign, str] = {
        "loss": rf"{LOSS}|incurred|(change|movement|increase) in ultimates?",
        "profit": PROFIT,
    }
    named = {sign for sign, name in names.items() if re.search(rf"\b({name})\b", words(heading))}
    return stated_signs(heading) or (named if len(named) == 1 else set())


def hints_at_profit(sheet: Sheet) -> bool:
    """Whether a label makes it doubtful that the plain layout's sign was meant."""
    hint = rf"\b({PROFIT}|p l|pnl|wuthrich|negative|opening( \w+)? (less|minus|paid|closing))\b"
    return any(
        stated_signs(text) != {"loss"} and re.search(hint, words(text))
        for text in (*sheet.title, sheet.result)
    )


def sign_of(sheet: Sheet, option: str, given: Sign | None, result: str, plain: bool) -> Sign:
    """`result` is the heading of the amounts, and `plain` says that the headings are cdrtest's."""
    stated = {sign for text in (*sheet.title, *sheet.header.roles) for sign in stated_signs(text)}
    stated = named_signs(result) or stated
    sign, why = given, "as you said"
    if sign is None and len(stated) == 1:
        sign, why = stated.pop(), "as labelled"
    if sign is None and plain and not stated and not hints_at_profit(sheet):
        sign, why = "loss", "as in the plain layout"
    if sign is None:
        raise which_sign(f"{sheet.source}: no label settles", option)
    sheet.notes.append(f"a positive amount is a {sign}, {why}")
    return sign


def which_sign(doubt: str, option: str) -> AmbiguousInput:
    return AmbiguousInput(
        f"{doubt} whether a positive amount is a loss or a profit, and the wrong sign would turn "
        "the verdict round.",
        Choice("if a positive amount is adverse", {option: "loss"}),
        Choice("if it is favourable, as in Merz and Wüthrich", {option: "profit"}),
    )
