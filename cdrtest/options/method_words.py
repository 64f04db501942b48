"""A reserving method in plain words, for the first lines of every output."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cdrtest.options.method import Choices, Method, SegmentChoices

NAMES = {
    "chain_ladder": "the chain ladder",
    "bornhuetter_ferguson": "Bornhuetter-Ferguson",
    "cape_cod": "Cape Cod",
}
TAILS = {
    "implied": "on paid, the tail that the oldest origin's incurred implies",
    "exponential": "a fitted exponential tail",
    "inverse_power": "a fitted inverse power tail",
}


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


def describe(method: Method, unused: Sequence[str]) -> list[str]:
    """The first sentence stands alone. The rest say where a segment or a basis differs."""
    others = ", except where stated" if method.by_segment else ""
    sentences = [f"Ultimates are by {in_words(method)}{others}."]
    for rule in method.by_segment:
        wider = [each for each in method.by_segment if each is not rule and _covers(each, rule)]
        own = method.with_changes(*wider, rule)
        if rule.loss_ratio is not None:
            own = own.model_copy(update={"loss_ratio": rule.loss_ratio})
        scope = [rule.segment and f"for {rule.segment}", rule.basis and f"on {rule.basis}"]
        where = " ".join(filter(None, scope)) or "for all"
        sentences.append(f"{where[0].upper()}{where[1:]}, they are by {in_words(own)}.")
    return [*sentences, *_about_tables(method, unused)]


def _about_tables(method: Method, unused: Sequence[str]) -> Iterator[str]:
    if isinstance(method.factors, tuple) and method.factors:
        years = {row.valuation or 0 for row in method.factors}
        if 0 in years:
            yield (
                "Factors with no valuation are used in every year. If they were selected with "
                "later years in view, a back-test flatters them."
            )
        else:
            span = f"of {min(years)}" + (f" to {max(years)}" if len(years) > 1 else "")
            yield f"Your factors are those {span}. Each selection stands until the next."
    if unused:
        more = f" and {len(unused) - 5:,} more" if len(unused) > 5 else ""
        yield f"The rows for {', '.join(unused[:5])}{more} are unused: no such triangle is tested."


def _covers(wide: SegmentChoices, narrow: SegmentChoices) -> bool:
    return wide.segment in (None, narrow.segment) and wide.basis in (None, narrow.basis)


def in_words(method: Method) -> str:
    """A phrase such as "Cape Cod, with volume-weighted factors over all years and no tail"."""
    text = as_text(method.reserving)
    name = NAMES.get(text, text if "(" in text else text.replace("_", " "))
    if text == "bornhuetter_ferguson":
        ratio = method.loss_ratio
        prior = f"a loss ratio of {100 * ratio:g}%" if isinstance(ratio, float) else ""
        name += f" at {prior or 'your loss ratios'}"
    if method.youngest and text != "chain_ladder":
        origins = (
            "youngest origin" if method.youngest == 1 else f"{method.youngest} youngest origins"
        )
        name += f" for the {origins} and the chain ladder for the rest"
    if "(" in text and not hasattr(method.reserving, "ultimates"):
        return name if method.tail == 1 else f"{name}, with {_tail(method)}"
    estimated = f"{_factors(method)} and {_tail(method)}"
    if method.factors is not None:
        return f"{name}, with your own factors where given, and otherwise {estimated}"
    return f"{name}, with {estimated}"


def _factors(method: Method) -> str:
    words = "volume-weighted factors" if method.average == "volume" else "simple-average factors"
    years = min(filter(None, (method.last_years, method.window)), default=0)
    words += {0: " over all years", 1: " of the last year"}.get(
        years, f" over the last {years} years"
    )
    ends = (("highest", method.drop_high), ("lowest", method.drop_low))
    left_out = [f"the {end}" for end, dropped in ends if dropped]
    if count := len(method.exclude):
        left_out.append("one named link" if count == 1 else f"{count} named links")
    return f"{words} (without {' or '.join(left_out)})" if left_out else words


def _tail(choices: Choices) -> str:
    tail = choices.tail
    if isinstance(tail, dict):
        return "a tail of " + " and ".join(f"{f:g} on {basis}" for basis, f in tail.items())
    if isinstance(tail, str):
        return TAILS[tail]
    return "no tail" if tail == 1 else f"a tail of {tail:g}"
