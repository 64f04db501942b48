"""The forecaster `recalibrated`, set up for a study."""

from cdrtest.forecasters.recalibrated import Recalibrated
from cdrtest.options.settings import Settings
from cdrtest.study.company import company_key
from cdrtest.study.engine.inputs import Books
from cdrtest.study.roster import set_up


def recalibrated(settings: Settings, books: Books) -> Recalibrated:
    """It wraps the model under test, or `mw_normal` if it is under test itself."""
    first = settings.forecasters[0]
    model = set_up("mw_normal" if first == "recalibrated" else first, settings, books)
    key = company_key(books.all, settings.analysis)
    companies: dict[str, str] = {}
    for book in books.all:
        if key in book.keys:
            companies.update(zip(book.names, book.keys[key].astype(str), strict=True))
    return Recalibrated(model, companies)
