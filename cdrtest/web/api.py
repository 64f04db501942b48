"""The JSON API."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response, UploadFile
from fastapi.responses import FileResponse
from pydantic import BaseModel

from cdrtest import register
from cdrtest.output import csv_text, plain
from cdrtest.register.listing import Status
from cdrtest.register.people.terms import Text
from cdrtest.register.scoring.slices import Period
from cdrtest.web.forms import State
from cdrtest.web.runs import Run
from cdrtest.web.uploads import Order, Reading, Upload


class Refusal(BaseModel):
    detail: str
    options: list[str] = []
    """The reading options that settle an ambiguous file."""


class Loading(Reading):
    accept: tuple[int, ...] = ()
    """Locks that are the same business although most of their history differs."""
    correct: Text = ""
    """The reason for replacing outcomes that these triangles put differently."""


REFUSALS = {
    400: "The host is unknown, or the body cannot be parsed",
    401: "The token is missing or wrong",
    403: "A write from another site",
    404: "No such thing",
    413: "Too large",
    422: "Bad input",
    429: "The queue is full",
}
router = APIRouter(
    prefix="/api",
    responses={code: {"model": Refusal, "description": text} for code, text in REFUSALS.items()},
)
Content = dict[str, Any]


@router.post("/uploads", status_code=201)
def upload(service: State, files: list[UploadFile]) -> Upload:
    """Send files of triangles."""
    return service.uploads.save([(file.filename or "", file.file) for file in files])


@router.post("/example", status_code=201)
def example(service: State) -> Upload:
    """Take the twelve-segment example as an upload."""
    return service.uploads.example()


@router.post("/uploads/{upload}/inspect")
def inspect(service: State, upload: str, reading: Reading, triangle: str = "") -> Content:
    """How the files are read under these options, with one triangle's cells."""
    return dict(plain(vars(service.uploads.inspect(upload, reading, triangle))))


@router.post("/uploads/{upload}/runs", status_code=202)
def submit(service: State, upload: str, order: Order) -> Run:
    """Queue a study."""
    return service.runs.submit(upload, order)


@router.get("/runs")
def runs(service: State) -> list[Run]:
    """Every run, the newest first."""
    return service.runs.all()


@router.get("/runs/{number}")
def run(service: State, number: int) -> Run:
    """A run's progress, verdict or failure."""
    return service.runs.get(number)


@router.get("/runs/{number}/files")
def files(service: State, number: int) -> list[str]:
    """The names of a pack's files."""
    return list(service.runs.pack(number))


@router.get("/runs/{number}/files/{name:path}", response_class=FileResponse)
def file(service: State, number: int, name: str) -> Response:
    """One file of a pack, such as summary.json or report.pdf."""
    path = service.runs.file(number, name)
    # The report runs a script, which must not be able to act as the service's own pages do.
    headers = {"Content-Security-Policy": "sandbox allow-scripts allow-modals"}
    return FileResponse(path, headers=headers if path.suffix == ".html" else None)


@router.get("/runs/{number}/pack.zip", response_class=Response)
def pack(service: State, number: int) -> Response:
    """The whole pack."""
    return _download(service.runs.zipped(number), f"pack-{number}.zip", "application/zip")


@router.get("/compare")
def compare(service: State, old: int, new: int) -> Content:
    """Changed settings, restated cells, and moved scores and verdicts."""
    return dict(plain(vars(service.runs.compare(old, new))))


@router.post("/uploads/{upload}/lock")
def lock(service: State, upload: str, order: Order) -> Content:
    """Lock a model's forecasts of next year's CDR, and resolve last year's."""
    locked = register.lock(service.register, service.uploads.config(upload, order))
    resolution = _resolution(locked.resolution)
    return vars(locked.receipt) | {"notes": locked.notes, "resolution": resolution}


@router.post("/uploads/{upload}/resolve")
def resolve(service: State, upload: str, given: Loading) -> Content:
    """Resolve the locked CDR forecasts with these triangles."""
    books = service.uploads.books(upload, given)
    return _resolution(register.resolve(service.register, books, given.accept, given.correct))


@router.post("/register/forecasts", status_code=201)
def add(service: State, judgements: list[register.Judgement]) -> register.Receipt:
    """Record people's forecasts or revisions, all or none."""
    return register.add(service.register, judgements)


@router.post("/register/outcomes", status_code=201)
def settle(service: State, outcomes: list[register.Outcome]) -> register.Receipt:
    """Record outcomes or corrections, all or none."""
    return register.settle(service.register, outcomes)


@router.post("/register/settlements", status_code=201)
def settle_claims(service: State, settlements: list[register.Settlement]) -> register.Receipt:
    """Settle large claims at their amounts, which resolves all their levels."""
    return register.settle_claims(service.register, settlements)


@router.post("/register/import/{kind}", status_code=201)
def import_table(
    service: State,
    kind: Literal["forecasts", "outcomes"],
    file: UploadFile,
    forecaster: str = "",
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
) -> register.Receipt:
    """Record a table of forecasts or of outcomes, all or none."""
    reading = {"sheet": sheet, "decimal": decimal, "date_order": date_order}
    with service.uploads.passing([(file.filename or "", file.file)]) as path:
        if kind == "outcomes":
            return register.import_outcomes(service.register, path, reading)
        return register.import_judgements(service.register, path, forecaster, reading)


@router.get("/register/events")
def events(
    service: State,
    status: Status = "open",
    search: str = "",
    start: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> register.Events:
    """Events with their forecasts and outcomes."""
    return register.events(service.register, status, search, start, limit)


@router.get("/register/events/{number}")
def event(service: State, number: int) -> register.Event:
    """One event."""
    return register.event(service.register, number)


@router.get("/register/feedback")
def feedback(service: State, forecaster: str = "", period: Period = "year") -> Content:
    """The scores of one forecaster, or of the team."""
    return dict(plain(register.feedback(service.register, forecaster, period).content()))


@router.get("/register/claims")
def claims(
    service: State, group: str = "", forecaster: str = "", triangle: str = "", unit: float = 1
) -> list[Content]:
    """Open large claims beside the model's tail, and settled ones against what was expected."""
    results = register.large_claims(service.register, group, forecaster, triangle, unit)
    return [plain(vars(result)) for result in results]


@router.get("/register/verify")
def verify(service: State, head: str = "") -> register.Verification:
    """Check the chain, and that it still holds a head quoted earlier."""
    return register.verify(service.register, head)


@router.get("/register/export/{table}.csv", response_class=Response)
def export(
    service: State, table: Literal["entries", "forecasts", "scored", "cells", "restated"]
) -> Response:
    """A table as CSV."""
    text = csv_text(register.TABLES[table](service.register))
    # The byte-order mark is what tells Excel that this is UTF-8.
    return _download(text.encode("utf-8-sig"), f"{table}.csv", "text/csv")


@router.get("/register/backup.sqlite", response_class=Response)
def backup(service: State) -> Response:
    """A copy of the whole register."""
    with TemporaryDirectory() as folder:
        register.backup(service.register, copy := Path(folder, "register.sqlite"))
        return _download(copy.read_bytes(), copy.name, "application/vnd.sqlite3")


def _resolution(resolution: register.Resolution) -> Content:
    return dict(plain(vars(resolution)), notes=[resolution.sentence, *resolution.notes])


def _download(content: bytes, name: str, kind: str) -> Response:
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, kind)
