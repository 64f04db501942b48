"""The older way in to a study."""

from collections.abc import Sequence

from cdrtest.forecasters.learned.calibrated import Model, Modelled
from cdrtest.study.config import Config
from cdrtest.study.engine.books import Book
from cdrtest.study.engine.forecasting import Progress
from cdrtest.study.study import Study


class Dossier(Study):
    @property
    def study(self) -> Study:
        return self

    @property
    def models(self) -> dict[str, dict[str, Model]]:
        forecasters = self.backtest.forecasters.items()
        return {name: each.models for name, each in forecasters if isinstance(each, Modelled)}


def compile_dossier(config: Config, books: Sequence[Book], progress: Progress) -> Dossier:
    return Dossier(config, books, progress)
