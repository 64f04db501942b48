"""Which key names the company."""

import re
from collections.abc import Iterable

from cdrtest.errors import InputError, suggest
from cdrtest.options.criteria import Analysis
from cdrtest.study.segments import Named

COMPANY_KEY = re.compile(
    r"(company|insurer|entity|undertaking|carrier|cedant|syndicate|naic)[ _]?(code|id|name)?"
    r"|gr(oup)?[ _]?code|grname",
    re.IGNORECASE,
)


def company_key(books: Iterable[Named], analysis: Analysis) -> str | None:
    keys = list(dict.fromkeys(key for book in books for key in book.keys))
    named = [str(key) for key in keys if COMPANY_KEY.fullmatch(str(key))]
    if analysis.company is not None:
        named = [str(key) for key in keys if str(key).lower() == analysis.company.lower()]
        if not named:
            hint = suggest(analysis.company, map(str, keys)) if keys else "The data have no keys."
            raise InputError(f"analysis.company: there is no key '{analysis.company}'. {hint}")
    return next(iter(named), None)
