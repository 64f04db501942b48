"""The pages from an upload to a pack."""

import re
from collections.abc import Mapping
from typing import Annotated

import pandas as pd
from fastapi import APIRouter, Query, Request, Response

from cdrtest import register
from cdrtest.data import AmbiguousInput
from cdrtest.errors import InputError
from cdrtest.web.access import COOKIE, matches
from cdrtest.web.api import Loading
from cdrtest.web.forms import Posted, Service, State, order_from, query_for, sent, typed
from cdrtest.web.rendering import go, page

router = APIRouter(include_in_schema=False)


@router.get("/")
def home(request: Request, service: State) -> Response:
    return _home(request, service)


def _home(request: Request, service: Service, error: str = "") -> Response:
    limit = service.access.upload_mb
    return page(request, "home", runs=service.runs.all()[:5], limit=limit, error=error)


@router.post("/uploads")
def upload(request: Request, service: State, form: Posted) -> Response:
    try:
        return go(f"/uploads/{service.uploads.save(sent(form, 'files')).id}")
    except InputError as error:
        return _home(request, service, str(error))


@router.post("/example")
def example(service: State) -> Response:
    return go(f"/uploads/{service.uploads.example().id}")


@router.get("/uploads/{upload}")
def options(request: Request, service: State, upload: str) -> Response:
    return _options(request, service, upload, typed(request.query_params))


def _options(
    request: Request, service: Service, upload: str, values: Mapping[str, str], error: str = ""
) -> Response:
    files = [path.name for path in service.uploads.paths(upload)]
    found, unread, asked = None, "", tuple[str, ...]()
    try:
        reading = order_from(values, reading_only=True)
        found = service.uploads.inspect(upload, reading, values.get("triangle", ""))
    except InputError as fault:
        unread = service.uploads.without_folders(str(fault))
        asked = fault.options if isinstance(fault, AmbiguousInput) else ()
    return page(
        request,
        "options",
        upload=upload,
        files=files,
        found=found,
        unread=unread,
        asked=asked,
        values=values,
        limit=service.access.upload_mb,
        error=service.uploads.without_folders(error),
        has_register=register.exists(service.register),
    )


@router.post("/uploads/{upload}")
def act(request: Request, service: State, upload: str, form: Posted) -> Response:
    values, uploads = typed(form), service.uploads
    try:
        if own := sent(form, "own"):
            values["external"] = uploads.save(own).id
        order = order_from(values)
        if values.get("action") == "lock":
            locked = register.lock(service.register, uploads.config(upload, order))
            return page(request, "loaded", locked=locked, resolution=locked.resolution)
        if values.get("action") == "resolve":
            accept = values.get("accept", "").replace(",", " ").split()
            given = Loading.checked({"accept": accept, "correct": values.get("correct", "")})
            books = uploads.books(upload, order)
            resolution = register.resolve(service.register, books, given.accept, given.correct)
            return page(request, "loaded", resolution=resolution)
        return go(f"/runs/{service.runs.submit(upload, order).number}")
    except InputError as error:
        return _options(request, service, upload, values, str(error))


@router.get("/runs")
def runs(request: Request, service: State, start: Annotated[int, Query(ge=0)] = 0) -> Response:
    return page(request, "runs", runs=service.runs.all(), start=start)


@router.get("/runs/{number}")
def run(request: Request, service: State, number: int) -> Response:
    run = service.runs.get(number)
    summary = service.runs.summary(number) if run.status == "done" else None
    return page(
        request,
        "run",
        run=run,
        ahead=service.runs.ahead_of(number),
        summary=summary,
        scores=summary and pd.DataFrame(summary["scores"]),
        again=f"/uploads/{run.upload}?{query_for(run.order)}",
    )


@router.get("/compare")
def compare(request: Request, service: State, old: int, new: int) -> Response:
    return page(request, "compare", old=old, new=new, changes=service.runs.compare(old, new))


@router.get("/docs")
def docs(request: Request) -> Response:
    return page(request, "docs", paths=request.app.openapi()["paths"])


@router.get("/login")
def login(request: Request, next: str = "/") -> Response:
    return page(request, "login", next=next)


@router.post("/login", max_body_size=10_000)
def log_in(request: Request, service: State, form: Posted) -> Response:
    values = typed(form)
    wanted = values.get("next", "/")
    if not matches(values.get("token", ""), service.access.token):
        return page(request, "login", 401, next=wanted, error="That is not the token.")
    response = go(wanted if re.fullmatch(r"(/[\w.-]+)+", wanted) else "/")
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, service.access.session, 30 * 86400, secure=secure, httponly=True)
    return response
