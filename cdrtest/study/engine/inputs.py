"""All that a study has read: its books of triangles, and the user's own model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.arrays import Ints
from cdrtest.data import refuse_gross_with_net
from cdrtest.errors import InputError
from cdrtest.forecasters.protocol import Forecaster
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

    def __init__(self, books: Sequence[Book], own: Any = None) -> None:
        super().__init__(books)
        self.own = own

    @classmethod
    def of(cls, books: Sequence[Book], settings: Settings) -> "Books":
        """Reads the user's own model, unless that has been done."""
        if isinstance(books, Books):
            return books
        if not books and settings.external is None:
            raise InputError("Give triangles, or your own model's --external and --outcomes.")
        refuse_gross_with_net(*(book.triangles for book in books))
        return cls(books)

    @cached_property
    def own_book(self) -> OwnBook | None:
        return None

    @property
    def all(self) -> list[Book | OwnBook]:
        return [*self, self.own_book] if self.own_book else [*self]

    @property
    def source(self) -> str:
        return ", ".join(book.source for book in self.all)

    def put_to(self, name: str, forecaster: Forecaster) -> list[Book | OwnBook]:
        """The books that judge a forecaster: the user's own outcomes, if it can forecast those."""
        if self.own_book and not getattr(forecaster, "needs_triangles", True):
            return [self.own_book]
        if not self:
            raise InputError(f"{name} needs triangles. Give them, or leave out that --forecaster.")
        return [*self]

    def steps(
        self, settings: Settings, books: Sequence[Book | OwnBook], latest: bool = False
    ) -> Iterator[Step]:
        """The blocks of the valuations to score, or of each triangle's latest, in order of year."""
        starts = np.cumsum([0, *(len(book.names) for book in self.all)])
        last = {book: book.latest_valuations() for book in books if latest}
        years = [
            (int(year), k)
            for k, book in enumerate(self.all)
            if book in books
            for year in (set(last[book]) if latest else book.years(settings.valuations))
        ]
        for year, k in sorted(years):
            book = self.all[k]
            for block in book.blocks(year, settings.bases, settings.method):
                if latest and isinstance(block, Block):
                    due = np.flatnonzero(last[book][block.start + block.opening.chosen] == year)
                    block = replace(block, opening=block.opening.select(due))
                if len(block.opening):
                    yield Step(book, block, starts[k] + block.start + block.opening.chosen)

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
