"""What a study was run on, stored in the pack so that it can be run again from there alone."""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.data import Reading, TriangleSet
from cdrtest.evidence.integrity.manifest import Input, Role, sha256
from cdrtest.output import csv_text, json_text
from cdrtest.register import Evidence
from cdrtest.study.config import Config
from cdrtest.study.engine.books import Book

CELLS, LAYOUT = "inputs/cells.csv", "inputs/triangles.json"
REGISTER = "inputs/register.json"
"""Only what the report shows of it: never its forecasts, notes or triangles."""


@dataclass(frozen=True)
class Attachment:
    """A file that the study reads as it is."""

    role: Role
    path: Path

    @property
    def stored(self) -> str:
        suffix = self.path.suffix
        return f"inputs/{self.role}{suffix if suffix[1:].isalnum() else ''}"


def attachments(config: Config) -> list[Attachment]:
    return [Attachment("external", config.external)] if config.external else []


def from_pack(config: Config, folder: Path) -> Config:
    """The config of a pack, pointed at the pack's own copies."""
    copies = {file.role: folder / file.stored for file in attachments(config)}
    return config.model_copy(update={"external": copies.get("external")})


def resolved(config: Config) -> dict[str, Any]:
    """Every setting, with no trace of the folders on this machine."""
    settings = config.model_dump(mode="json")
    for source, stored in zip(config.source, settings["source"], strict=True):
        stored["files"] = [path.resolve().name for path in source.files]
    settings["external"] = config.external and config.external.name
    register = config.report.register_file
    settings["report"]["register_file"] = register and register.name
    return settings


def hashes(config: Config, books: Sequence[Book], locked: Evidence | None) -> list[Input]:
    files = [Attachment("triangles", path) for book in books for path in book.triangles.files]
    found = [
        Input(role=file.role, name=file.path.name, sha256=sha256(file.path))
        for file in (*files, *attachments(config))
    ]
    if locked and (path := config.report.register_file):
        digest = hashlib.sha256(json_text(locked.content()).encode()).hexdigest()
        found.append(Input(role="register", name=path.name, sha256=digest))
    return found


def stored(config: Config, books: Sequence[Book], locked: Evidence | None) -> dict[str, bytes]:
    layout = [_layout(book) for book in books]
    cells = pd.concat([_cells(k, book.triangles) for k, book in enumerate(books, 1)])
    return {
        CELLS: csv_text(cells).encode(),
        LAYOUT: json_text(layout).encode(),
        **{file.stored: file.path.read_bytes() for file in attachments(config)},
        **({REGISTER: json_text(locked.content()).encode()} if locked else {}),
    }


def _layout(book: Book) -> dict[str, Any]:
    triangles = book.triangles
    return {
        "name": book.name,
        "valuations": book.valuations,
        "files": [path.name for path in triangles.files],
        "readings": [vars(reading) for reading in triangles.readings],
        "first_origin": triangles.first_origin,
        "last_valuation": triangles.last_valuation,
        "measures": list(triangles.amounts),
        "origins_and_ages": triangles.valuations().shape,
        "triangles": triangles.names.tolist(),
        "keys": triangles.keys.to_dict("list"),
    }


def _cells(source: int, triangles: TriangleSet) -> pd.DataFrame:
    held = np.any([~np.isnan(cells) for cells in triangles.amounts.values()], axis=0)
    triangle, origin, age = np.nonzero(held.transpose(2, 0, 1))
    return pd.DataFrame(
        {"source": source, "number": triangle + 1, "triangle": triangles.names[triangle]}
        | {"origin": origin + triangles.first_origin, "age": age + 1}
        | {measure: cells[origin, age, triangle] for measure, cells in triangles.amounts.items()}
    )


def read_results(file: Path | bytes) -> pd.DataFrame:
    """A table that cdrtest wrote, with a segment named NA or 007 left as it is."""
    source = io.BytesIO(file) if isinstance(file, bytes) else file
    return pd.read_csv(
        source, dtype={"triangle": str}, keep_default_na=False, na_values=[""], low_memory=False
    )


def restore(folder: Path) -> list[Book]:
    """The books as they were read."""
    cells, books = read_results(folder / CELLS), []
    for source, layout in enumerate(json.loads((folder / LAYOUT).read_bytes()), 1):
        own, names = cells[cells["source"] == source], pd.Index(layout["triangles"], dtype=str)
        place = own["origin"] - layout["first_origin"], own["age"] - 1, own["number"] - 1
        amounts = {}
        for measure in layout["measures"]:
            amounts[measure] = np.full((*layout["origins_and_ages"], len(names)), np.nan)
            amounts[measure][place] = own[measure]
        triangles = TriangleSet(
            amounts,
            layout["first_origin"],
            layout["last_valuation"],
            names,
            pd.DataFrame(layout["keys"], pd.RangeIndex(len(names)), dtype=str),
            tuple(Reading(**each | {"notes": tuple(each["notes"])}) for each in layout["readings"]),
            tuple(map(Path, layout["files"])),
        )
        years = layout["valuations"]
        books.append(
            Book(triangles, layout["name"], tuple(years) if isinstance(years, list) else years)
        )
    return books
