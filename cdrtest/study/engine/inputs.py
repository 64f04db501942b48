"""All that a study has read: its books of triangles, and the user's own model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.arrays import Ints
from cdrtest.data import Reading, refuse_gross_with_net
from cdrtest.data.own_model import OwnModel, read_own_model
from cdrtest.errors import InputError
from cdrtest.forecasters.protocol import Forecaster
from cdrtest.options.catalogue import catalogue
from cdrtest.options.reading import ReadOptions
from cdrtest.options.settings import Settings
from cdrtest.study.engine.books import Block, Book
from cdrtest.study.engine.cases import TAKEN
from cdrtest.study.engine.own_book import OwnBlock, OwnBook


@dataclass(frozen=True, eq=False)
class Step:
    """One block on its way through the forecast loop."""

    book: Book | OwnBook
    block: Block | OwnBlock
    places: Ints
    """Where each of its triangles stands among all the study's."""


class Books(list[Book]):
    """The books of triangles, with the user's own model beside them."""

    def __init__(self, books: Sequence[Book], own: OwnModel | None = None) -> None:
        super().__init__(books)
        self.own = own

    @classmethod
    def of(cls, books: Sequence[Book], settings: Settings) -> "Books":
        """Checks the books, and reads the user's own model, unless that has been done."""
        if isinstance(books, Books):
            return books
        if books:
            refuse_gross_with_net(*(book.triangles for book in books))
        elif settings.external is not None:
            _refuse_triangle_options(settings)
        names = None
        if books and (settings.external is not None or settings.outcomes is not None):
            names = [name for book in books for name in book.names.tolist()]
        own = read_own_model(settings, names, settings.reading)
        if not books and (own is None or own.outcomes is None):
            raise InputError(
                "There is nothing to judge a forecast by. Give triangles, or your own outcomes "
                "with --outcomes FILE."
            )
        return cls(books, own)

    @cached_property
    def own_book(self) -> OwnBook | None:
        if self.own is None or self.own.outcomes is None:
            return None
        keys = self.own.keys
        if self:
            keys = pd.concat([book.keys.set_axis(book.names) for book in self])
        source = ", ".join(file.name for file in self.own.files) or "your own model"
        return OwnBook(self.own.outcomes, source, keys[~keys.index.duplicated()])

    @property
    def all(self) -> list[Book | OwnBook]:
        return [*self, self.own_book] if self.own_book else [*self]

    @property
    def source(self) -> str:
        return ", ".join(book.source for book in self.all)

    @cached_property
    def notices(self) -> list[str]:
        """What was kept out of the data, and what a chain ladder cannot see in them."""
        return []

    @property
    def readings(self) -> list[Reading]:
        read = [reading for book in self for reading in book.triangles.readings]
        return [*read, *self.own.readings] if self.own else read

    @property
    def files(self) -> list[Path]:
        read = [file for book in self for file in book.triangles.files]
        return [*read, *self.own.files] if self.own else read

    def put_to(self, name: str, forecaster: Forecaster) -> list[Book | OwnBook]:
        """The books that judge a forecaster: the user's own outcomes, if it can forecast those."""
        if self.own_book and not getattr(forecaster, "needs_triangles", True):
            return [self.own_book]
        if not self:
            raise InputError(f"{name} needs triangles. Give them, or leave out that --forecaster.")
        return [*self]

    def years(self, book: Book | OwnBook, settings: Settings) -> Sequence[int]:
        """The valuations to score. An own model needs no five origins, so it may start earlier."""
        stated = self.own.forecasts if self.own and not self.own_book else None
        if stated and isinstance(book, Book) and (book.valuations or settings.valuations) == "all":
            covered = range(book.triangles.first_origin, book.triangles.last_valuation)
            if years := set(stated.cases["valuation"].tolist()) & set(covered):
                return sorted({*years, *book.history})
        return book.years(settings.valuations)

    def steps(
        self, settings: Settings, books: Sequence[Book | OwnBook], latest: bool = False
    ) -> Iterator[Step]:
        """The blocks of the valuations to score, or of each triangle's latest, in order of year."""
        last = {book: book.latest_valuations() for book in books if latest}
        years = [
            (int(year), k)
            for k, book in enumerate(self.all)
            if book in books
            for year in (set(last[book]) if latest else self.years(book, settings))
        ]
        for year, k in sorted(years):
            book = self.all[k]
            for block in book.blocks(year, settings.bases, settings.method):
                if latest and isinstance(block, Block):
                    due = np.flatnonzero(last[book][block.start + block.opening.chosen] == year)
                    block = replace(block, opening=block.opening.select(due))
                if len(block.opening):
                    yield Step(book, block, self._starts[k] + block.start + block.opening.chosen)

    def steps_at(self, valuation: int, settings: Settings) -> Iterator[Step]:
        """The blocks of triangles at one valuation, from each book that is scored there."""
        for start, book in zip(self._starts, self, strict=False):
            scored = book.history if book.valuations is None else book.years(book.valuations)
            if valuation in scored or (len(self) == 1 and valuation >= book.triangles.first_origin):
                for block in book.blocks(valuation, settings.bases, settings.method):
                    yield Step(book, block, start + block.start + block.opening.chosen)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(book.names) for book in self.all)]

    @cached_property
    def labels(self) -> dict[str, Any]:
        """The name and the keys of the triangle at each place."""
        first, *rest = self.all
        names, keys = first.names, first.keys
        if rest:
            names = names.append([book.names for book in rest])
            frames = [book.keys for book in self.all]
            if len(self) > 1:
                frames = [
                    book.keys.rename(columns={"source": "key_source"}).assign(source=book.source)
                    for book in self.all
                ]
            keys = pd.concat(frames, ignore_index=True).fillna("")
        labels = {"triangle": names.array}
        for key in keys.columns:
            if key != "triangle" or not keys[key].array.equals(names.array):
                labels[f"key_{key}" if key in TAKEN else key] = keys[key].array
        return labels


def _refuse_triangle_options(settings: Settings) -> None:
    given = {
        "bases": settings.bases,
        "threshold_on": settings.threshold_on,
        **dict(settings.method),
    }
    if settings.reading:
        given |= {k: v for k, v in settings.reading if k in ReadOptions.model_fields}
    for name in given.keys() & catalogue().keys() - {"column", "key", "decimal", "sheet"}:
        if given[name] is not None and given[name] != catalogue()[name].default:
            raise InputError(f"{catalogue()[name].flag} applies to triangles, and none are given.")
