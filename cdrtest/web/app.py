"""The application, and the server that runs it."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from cdrtest.data import AmbiguousInput
from cdrtest.errors import InputError
from cdrtest.register import NotFound
from cdrtest.web import api
from cdrtest.web.access import Access, Guard
from cdrtest.web.orders import Orders
from cdrtest.web.pages import new_run, register, runs, sign_in
from cdrtest.web.rendering import refusal
from cdrtest.web.runs import QueueFull, Runs
from cdrtest.web.service import Service
from cdrtest.web.uploads import Uploads


def create_app(service: Service) -> Guard:
    app = FastAPI(
        title="cdrtest",
        version="1",
        description="Back-tests of the one-year CDR, and the register of forecasts. "
        "A service that has a token needs the header Authorization: Bearer TOKEN.",
        docs_url=None,  # the stock pages load from a CDN
        redoc_url=None,
        max_body_size=service.access.upload_mb * 10**6,
        telemetry={"auto_configure": False},
    )
    app.state.service = service
    for module in (api, new_run, runs, register, sign_in):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(packages=[("cdrtest.web", "static")]))

    @app.exception_handler(InputError)
    def bad_input(request: Request, error: InputError) -> Response:
        status = {NotFound: 404, QueueFull: 429}.get(type(error), 422)
        extra = {}
        if isinstance(error, AmbiguousInput):
            extra = {"options": error.options, "choices": [vars(each) for each in error.choices]}
        return refusal(request, status, service.uploads.without_folders(str(error)), extra)

    @app.exception_handler(RequestValidationError)
    def bad_request(request: Request, error: RequestValidationError) -> Response:
        faults = (
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()[:20]
        )
        return refusal(request, 422, "\n".join(faults))

    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        response = refusal(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(UnicodeEncodeError)
    def half_a_character(request: Request, error: UnicodeEncodeError) -> Response:
        return refusal(request, 422, "The request holds text that is not valid Unicode.")

    return Guard(app, service.access)


@contextmanager
def server(
    folder: Path, register_file: Path, access: Access, port: int, warm: bool = True
) -> Iterator[tuple[uvicorn.Server, socket.socket]]:
    """Ready to run on its socket. The port is taken first, so a second start changes nothing."""
    family = socket.AF_INET6 if ":" in access.host else socket.AF_INET
    try:
        listener = socket.create_server((access.host, port), family=family)
    except OSError as error:
        raise InputError(f"{error.strerror}. Choose another --port or --host.") from None
    # Accepted connections inherit this; without it each small page waits for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    uploads = Uploads(folder.resolve() / "uploads")
    orders = Orders(uploads, register_file, folder.resolve() / "runs")
    with listener, closing(Runs(orders, warm)) as queue:
        app = create_app(Service(access, register_file, uploads, orders, queue))
        options = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5)
        yield uvicorn.Server(options), listener
