"""Files that users send, and what they ask to be done with them."""

import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

import pandas as pd
from pydantic import Field

from cdrtest.data import ReadOptions
from cdrtest.data.checks import check
from cdrtest.errors import InputError
from cdrtest.options.base import Several
from cdrtest.options.method import Link
from cdrtest.options.report import Report
from cdrtest.register import NotFound
from cdrtest.study.config import Config, config_for
from cdrtest.study.engine.books import Book

EXAMPLE = "insurer.xlsx"
MOST_FILES = 100
Words = Annotated[str, Field(max_length=300)]


class Reading(ReadOptions, defer_build=False):  # FastAPI warns of a body whose build is deferred
    """How to read the files."""


class Order(Reading):
    """The command line's options, less any that names a path on the server."""

    valuations: Words | None = None
    threshold: Annotated[tuple[float | Words, ...], Several] | None = None
    forecaster: Annotated[tuple[Words, ...], Several] | None = None
    basis: Annotated[tuple[Literal["paid", "incurred", "booked"], ...], Several] | None = None
    sigma_rule: Literal["mack", "log_linear"] | None = None
    window: int | None = Field(None, le=1000)
    tail: float | Literal["implied"] | None = None
    exclude: tuple[Link, ...] | None = None
    segments: dict[Words, int | Words] | None = None
    external: Words | None = Field(None, description="The upload that holds your own forecasts.")
    external_form: Literal["normal", "quantiles", "draws"] | None = None
    title: Words | None = None
    entity: Words | None = None
    unit: Words | None = None
    preparer: Words | None = None
    reviewer: Words | None = None
    withhold_inputs: bool = False
    with_register: bool = Field(False, description="Put the register's scores in the pack.")


@dataclass(frozen=True)
class Upload:
    id: str
    files: list[str]


@dataclass(frozen=True, eq=False)
class Inspection:
    readings: list[dict[str, Any]]
    triangles: list[str]
    measures: list[str]
    first_origin: int
    last_valuation: int
    checks: pd.DataFrame
    """How many cells deserve a second look, by check."""
    shown: str
    cells: pd.DataFrame
    """Those of the triangle that is shown."""


@dataclass(frozen=True)
class Uploads:
    folder: Path
    register: Path

    def save(self, files: Sequence[tuple[str, BinaryIO]]) -> Upload:
        if not 0 < len(files) <= MOST_FILES:
            raise InputError(f"Choose at least one file, and at most {MOST_FILES}.")
        names = [_harmless(name) for name, _ in files]
        if any(name.lower().endswith(".toml") for name in names):
            raise InputError(
                "A config names files on a disk, so the service does not take one. "
                "Send the data files, and choose the options here."
            )
        upload = secrets.token_hex(8)
        for k, (name, (_, content)) in enumerate(zip(names, files, strict=True)):
            (folder := self.folder / upload / f"{k:03}").mkdir(parents=True)
            with (folder / name).open("xb") as file:
                shutil.copyfileobj(content, file)
        return Upload(upload, names)

    def example(self) -> Upload:
        # A wheel holds it beside this module; a checkout, in triangles/.
        here = Path(__file__).parent
        path = here / EXAMPLE if (here / EXAMPLE).exists() else here / "../../triangles" / EXAMPLE
        with path.open("rb") as file:
            return self.save([(EXAMPLE, file)])

    def paths(self, upload: str) -> list[Path]:
        known = re.fullmatch("[0-9a-f]{16}", upload)
        if not known or not (paths := sorted((self.folder / upload).glob("*/*"))):
            raise NotFound("There is no such upload. Send the files again.")
        return paths

    @contextmanager
    def passing(self, files: Sequence[tuple[str, BinaryIO]]) -> Iterator[Path]:
        """A file that is read once and not kept."""
        upload = self.save(files[:1]).id
        try:
            yield self.paths(upload)[0]
        finally:
            shutil.rmtree(self.folder / upload)

    def config(self, upload: str, order: Order) -> Config:
        given = order.model_dump(exclude_defaults=True)
        reading = {name: given.pop(name) for name in ReadOptions.model_fields if name in given}
        report = {name: given.pop(name) for name in Report.model_fields if name in given}
        if given.pop("with_register", False):
            report["register_file"] = self.register
        if order.external is not None:
            given["external"] = self.paths(order.external)[0]
            given["forecaster"] = ["external", *(order.forecaster or ())]
        return config_for(self.paths(upload), reading, given | {"report": report})

    def books(self, upload: str, reading: ReadOptions) -> list[Book]:
        options = reading.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True)
        return config_for(self.paths(upload), options, {}).books()

    def inspect(self, upload: str, reading: ReadOptions, triangle: str = "") -> Inspection:
        triangles = self.books(upload, reading)[0].triangles
        names = triangles.names.tolist()
        place = names.index(triangle) if triangle in names else 0
        return Inspection(
            [vars(each) for each in triangles.readings],
            names,
            list(triangles.amounts),
            triangles.first_origin,
            triangles.last_valuation,
            check(triangles).groupby(["check", "measure"]).size().reset_index(name="cells"),
            names[place],
            triangles.select([place]).cells().drop(columns="triangle"),
        )

    def without_folders(self, message: str) -> str:
        """Names files as the user knows them."""
        folders = re.escape(str(self.folder)) + r"[\\/][0-9a-f]{16}[\\/]\d+[\\/]"
        return re.sub(folders, "", message).encode(errors="replace").decode()


def _harmless(name: str) -> str:
    """Near enough to the sender's name to be recognised, and an ordinary file on any system."""
    name = re.sub(r"[^\w .,()&+=-]", "_", re.split(r"[\\/]", name)[-1])[-60:].strip(". ")
    return "_" + name if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d|) *(\.|$)", name) else name
