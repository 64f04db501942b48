"""A study as a TOML file, checked on load."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from cdrtest.data import ReadOptions, load, sample_path
from cdrtest.errors import InputError
from cdrtest.options.base import Several
from cdrtest.options.criteria import Analysis, Criteria
from cdrtest.options.report import Report
from cdrtest.options.settings import Distinct, Settings, Valuations, nested
from cdrtest.study.engine.books import Book


class Source(ReadOptions):
    files: Annotated[tuple[Path, ...], Several] = ()
    sample: Literal["clrd", "clrd2025"] | None = None
    """A CAS Schedule P extract from the installed chainladder package, in place of files."""
    name: str = ""
    valuations: Valuations | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.files) == bool(self.sample):
            raise ValueError('give files = ["triangles.xlsx"], or a sample, but not both')
        return self

    def book(self) -> Book:
        options = self.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True)
        files = [sample_path(self.sample)] if self.sample else list(self.files)
        return Book(load(files, **options), self.name, self.valuations)


class Config(Settings):
    source: Annotated[tuple[Source, ...], Distinct]
    analysis: Analysis = Analysis()
    criteria: Criteria = Criteria()
    report: Report = Report()

    @property
    def decimal(self) -> str | None:
        return self.source[0].decimal

    def books(self) -> list[Book]:
        books = [source.book() for source in self.source]
        if not any(self._clash(*pair) for pair in combinations(books, 2)):
            return books
        if len({book.source for book in books}) < len(books):
            raise InputError(
                "Two sources hold triangles of the same name. Give each source a name."
            )
        return [
            replace(
                book,
                triangles=replace(book.triangles, names=f"{book.source}/" + book.triangles.names),
            )
            for book in books
        ]

    def _clash(self, one: Book, other: Book) -> bool:
        """Would a triangle's name and valuation no longer tell two cases apart?"""
        if not one.triangles.names.isin(other.triangles.names).any():
            return False
        if one.triangles.last_valuation == other.triangles.last_valuation:
            return True  # in next year's forecast, which needs no history to score
        years = [set(book.years(self.valuations) if book.history else ()) for book in (one, other)]
        return bool(years[0] & years[1])


def read_config(path: Path) -> Config:
    """Paths in the file are relative to its folder."""
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path.name}: {error}. A study is TOML, saved as UTF-8, with Windows paths in "
            "'single quotes'. `cdrtest init` writes one to start from."
        ) from None
    config = Config.checked(given, path.name)
    sources = [
        source.model_copy(update={"files": tuple(path.parent / file for file in source.files)})
        for source in config.source
    ]
    external = config.external and path.parent / config.external
    register = config.report.register_file and path.parent / config.report.register_file
    report = config.report.model_copy(update={"register_file": register})
    return config.model_copy(
        update={"source": tuple(sources), "external": external, "report": report}
    )


def config_for(
    files: Sequence[Path], reading: Mapping[str, Any], options: Mapping[str, Any]
) -> Config:
    """The study in a TOML file, or the default one for data files; the options given prevail."""
    study: dict[str, Any] = {"source": [{"files": files}]}
    if any(file.suffix.lower() == ".toml" for file in files):
        if len(files) > 1:
            raise InputError("Give one config, or data files, but not both.")
        study = read_config(files[0]).model_dump(exclude_defaults=True)
    given = nested(options)
    given["method"] = study.get("method", {}) | given.get("method", {})
    overruled = {"valuations": None} if "valuations" in given else {}
    given["source"] = [source | overruled | dict(reading) for source in study["source"]]
    return Config.checked(study | given)
