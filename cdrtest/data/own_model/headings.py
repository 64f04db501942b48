"""What the headings and titles of an export say: a column's role, a percentile, the sign."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from cdrtest.options.own_model import Sign

_LOSS = (
    r"loss(?:es)?|adverse|deteriorations?|strengthenings?|unfavou?rable|deficits?|verluste?|pertes?"
)
_PROFIT = r"profits?|favou?rable|releases?|gains?|surplus|savings?|gewinne?"
_RESERVE = r"(reserves?|provisions?|best estimate|be|bel|ruckstellung(en)?)"
_OPENING = r"(opening|open|start|initial|beginning|boy|b f|bf|brought forward|anfangs?)"
_CLOSING = r"(closing|close|end|ending|eoy|c f|cf|carried forward|schluss)"
_YEAR = r"(year|yr|date|period|jahr|annee|exercice)"
_VALUATION = r"(valuation|val|evaluation|as|balance sheet|year end|ye|stichtag|bilanzstichtag)"
_RESULT = (
    rf"(cdr|development result|development|result|run ?off( result)?|movement|pyd|p l|pnl"
    rf"|(change|movement|increase) ultimates?|abwicklungsergebnis|{_LOSS}|{_PROFIT})"
)
_ROLES = {
    "opening_valuation": rf"{_OPENING} ({_VALUATION}( {_YEAR})?|{_YEAR})",
    "closing_valuation": rf"{_CLOSING} ({_VALUATION}( {_YEAR})?|date)|year end(ed|ing)",
    "valuation": rf"{_VALUATION}( {_YEAR})?",
    "year": rf"((calendar|financial|fiscal|accounting|reporting|model) )?{_YEAR}|cy|fy",
    "origin": r"(origin|accident|underwriting|uw)( year| period)?|ay|uwy|yoa|anfalljahr",
    "line": r"((reserving|sii|model) )?(triangle|line|lob|class|segment|portfolio|product|company"
    r"|entity|syndicate|sparte|branche)( business)?( name| code| id)?",
    "basis": r"basis",
    "simulation": r"(sim|simulation|scenario|szenario|trial|iteration|iter|draw|sample|path|run)"
    r"( ?(no|nr|num|number|id|index))?",
    "weight": r"weights?|likelihood",
    "level": r"level|percentiles?|quantiles?|quantil|probability|prob|confidence( level)?"
    r"|statistics?|stat|return period",
    "mean": r"(mean|average|expected|mittelwert|moyenne)( cdr| value| loss)?",
    "sd": r"(cdr )?(sd|s d|std?( ?dev)?|(std|st|standard) (dev|deviation|error)|s ?e|sigma"
    r"|standardabweichung|ecart type)( cdr)?",
    "opening_reserve": rf"{_OPENING}( ?{_RESERVE})?|{_RESERVE} {_OPENING}( year)?",
    "closing_reserve": rf"{_CLOSING}( ?{_RESERVE})?|{_RESERVE} {_CLOSING}( year)?",
    "opening_ultimate": rf"{_OPENING} ultimates?",
    "closing_ultimate": rf"{_CLOSING} ultimates?",
    "paid_in_year": r"(paid|payments?|zahlungen)( during)?( year| period)?",
    "actual": rf"(actual|reali[sz]ed|observed)( {_RESULT})*|outcome|{_RESULT} actual",
    "cdr": rf"(simulated )?(reserve )?({_RESULT}( {_RESULT})*|value|amount)",
}
# Words that leave a heading's role as it is: units, the one-year view, and small words.
_ASIDES = re.compile(
    r"\b((one|1) ?(year|yr|y)|prior years?|claims?|booked|in|of|at|the|and|or|eur|usd|gbp|chf"
    r"|[tk]eur|k|m|000s?|thousands?|millions?)\b"
)


def words(text: str) -> str:
    """Lower-case words with one space between, from any of `Std.Dev`, `StdDev` or `std_dev`."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text[:200])
    text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


@lru_cache(maxsize=4096)
def role_of(heading: str) -> str | None:
    """The whole heading must fit, so that a line called Financial loss stays a line."""
    bare = " ".join(_ASIDES.sub("", words(re.sub(r"[(\[].*?[)\]]", " ", heading))).split())
    return next((role for role, names in _ROLES.items() if re.fullmatch(names, bare)), None)


_LEVEL = re.compile(
    r"(?:(?:cdr(?:\(1\))?|var|percentile|quantile?|pctl?|[qpx])[ _.@(]*)*"
    r"(?P<number>\d+(?:[.,_]\d+)?)(?:st|nd|rd|th)?[ .]?(?P<percent>%)?\)?"
    r"(?:[ _]?(?:percentile|quantile|%?ile|var))?(?: \(.*\))?"
)
_RETURN_PERIOD = re.compile(r"(?:var )?(?:1[ -]in[ -]|1:|rp ?)(\d[\d,]*)(?: ?y(?:ea)?rs?)?")


def levels_of(headings: Iterable[str]) -> dict[str, float]:
    """The level of each heading that is a percentile: 99.5%, q99.5, q995, 0.995 or 1 in 200."""
    levels, numbers = {}, {}
    for heading in headings:
        text = heading.casefold()
        if text == "median":
            levels[heading] = 0.5
        elif period := _RETURN_PERIOD.fullmatch(text):
            levels[heading] = 1 - 1 / max(int(period[1].replace(",", "")), 1)
        elif found := _LEVEL.fullmatch(text):
            number = re.sub("[,_]", ".", found["number"])
            if found["percent"] or number == "100":
                levels[heading] = float(number) / 100
            elif not (number.isdigit() and len(number) > 2):
                numbers[heading] = float(number)
            elif len(number) == 3 or not text.isdigit():  # q005 is 0.005; 2019 is a year
                levels[heading] = float(f"0.{number}")
    fractions = all(x <= 1 for x in numbers.values()) and any(0 < x < 1 for x in numbers.values())
    levels |= {heading: x if fractions else x / 100 for heading, x in numbers.items()}
    return {heading: round(level, 12) for heading, level in levels.items() if 0 < level < 1}


_PLUS = r"\bpositi(?:ve?|f)s?\b|\+(?:ve)?|> ?0"
_SIGN = rf"(?:{_PLUS}|\bnegati(?:ve?|f)s?\b|-ve|< ?0)"
_DIRECTION = rf"\b(?:{_LOSS}|{_PROFIT})\b"
_LINK = (
    r"(?:[ =:_(-]|\b(?:is|are|as|an?|shown|means?|indicates?|denotes?|represents?|values?|amounts?"
    r"|numbers?|figures?|sign|cdr|results?|development|movements?|reserves?)\b)*"
)
_STATEMENT = re.compile(f"{_DIRECTION}{_LINK}{_SIGN}|{_SIGN}{_LINK}{_DIRECTION}")
_BRACKETED = re.compile(rf"({_DIRECTION}) ?/ ?\({_DIRECTION}\)|\({_DIRECTION}\) ?/ ?({_DIRECTION})")


def stated_signs(text: str) -> set[Sign]:
    """What a positive amount is said to be: by `loss positive`, or by `Release/(strengthening)`."""
    text = text[:500].casefold().replace("_", " ")
    statements = _STATEMENT.findall(text)
    statements += [f"{before}{after} positive" for before, after in _BRACKETED.findall(text)]
    return {
        "loss"
        if bool(re.search(rf"\b({_LOSS})\b", said)) == bool(re.search(_PLUS, said))
        else "profit"
        for said in statements
    }


def named_signs(heading: str) -> set[Sign]:
    """The same for a column of results, whose name alone can say it, as `Deterioration` does."""
    names: dict[Sign, str] = {"loss": rf"{_LOSS}|(change|movement|increase) in ultimates?"}
    names["profit"] = _PROFIT
    named = {sign for sign, name in names.items() if re.search(rf"\b({name})\b", words(heading))}
    return stated_signs(heading) or (named if len(named) == 1 else set())
