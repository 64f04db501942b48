"""Blocks of figures gathered into one labelled table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from cdrtest.arrays import Ints
from cdrtest.study.engine.books import Book

WHOLE_NUMBERS = ("valuation", "event", "origins", "origin", "year")


class Labels:
    """The name and keys of every triangle in a study, book after book."""

    def __init__(self, books: Sequence[Book], taken: Sequence[str]) -> None:
        self.books, self.taken = books, taken
        self.starts = np.cumsum([0, *(len(book.triangles) for book in books)]).tolist()

    @cached_property
    def columns(self) -> dict[str, Any]:
        names, keys = self.books[0].triangles.names, self.books[0].triangles.keys
        if len(self.books) > 1:
            names = names.append([book.triangles.names for book in self.books[1:]])
            named = [
                book.triangles.keys.rename(columns={"source": "key_source"}).assign(
                    source=book.source
                )
                for book in self.books
            ]
            keys = pd.concat(named, ignore_index=True).fillna("")
        columns = {"triangle": names.array}
        for key in keys.columns:
            if key != "triangle" or not keys[key].array.equals(names.array):
                columns[f"key_{key}" if key in self.taken else key] = keys[key].array
        return columns


class Rows:
    """Rows come out in the order in which their groups were opened, whatever the block size."""

    def __init__(self, columns: Sequence[str], texts: Sequence[str]) -> None:
        self.columns, self.texts = columns, texts
        self.numbers = [name for name in columns if name not in ("triangle", *texts)]
        self.groups: dict[Any, list[tuple[Ints, Mapping[str, Any]]]] = defaultdict(list)

    def add(self, group: Any, triangles: Ints, values: Mapping[str, Any]) -> None:
        """Each value is one for all these triangles, or an array with one each."""
        if len(triangles):
            self.groups[group].append((triangles, values))

    def frame(self, labels: Labels, by_triangle: bool = False) -> pd.DataFrame:
        parts = [part for group in self.groups.values() for part in group]
        sizes = [len(triangles) for triangles, _ in parts]
        order = [*self.columns, *list(labels.columns)[1:]]
        blocks: list[tuple[Any, Ints]] = []
        for dtype in (np.float64, np.int64):
            names = [n for n in self.numbers if (n in WHOLE_NUMBERS) == (dtype is np.int64)]
            block, end = np.empty((len(names), sum(sizes)), dtype), 0
            for size, (_, values) in zip(sizes, parts, strict=True):
                end += size
                for row, name in enumerate(names):
                    block[row, end - size : end] = values[name]
            blocks.append((block, np.array([order.index(name) for name in names], np.intp)))
        triangles = np.concatenate([np.arange(0), *(triangles for triangles, _ in parts)])
        texts = {name: array.take(triangles) for name, array in labels.columns.items()}
        for name in self.texts:
            codes: dict[str, int] = {}
            each = [codes.setdefault(values[name], len(codes)) for _, values in parts]
            texts[name] = _index(tuple(codes)).array.take(np.repeat(np.array(each, np.intp), sizes))
        blocks += [(array, np.array([order.index(name)])) for name, array in texts.items()]
        # The DataFrame constructor alone would take longer than a small back-test.
        frame: pd.DataFrame = create_dataframe_from_blocks(
            blocks, pd.RangeIndex(sum(sizes)), _index(tuple(order)).view()
        )
        if by_triangle:
            return frame.take(np.argsort(triangles, kind="stable")).reset_index(drop=True)
        return frame


@cache
def _index(texts: tuple[str, ...]) -> pd.Index:
    return pd.Index(texts, dtype=str)
