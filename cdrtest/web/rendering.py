"""Pages from templates, and refusals in the form that the caller reads."""

import json
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from cdrtest.web.filters import FILTERS

POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'"
)
TEMPLATES = Environment(
    loader=PackageLoader("cdrtest.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.filters |= {each.__name__: each for each in FILTERS}


def page(request: Request, name: str, status: int = 200, **values: Any) -> Response:
    """A page that carries an `error` has the status 422, unless given another."""
    status = 422 if values.get("error") and status == 200 else status
    # A request that is refused at the door has not reached the application.
    access = request.app.state.service.access if "app" in request.scope else None
    values |= {"path": request.scope["path"], "access": access}
    text = TEMPLATES.get_template(f"{name}.html").render(values)
    return HTMLResponse(text.encode(errors="replace"), status, {"Content-Security-Policy": POLICY})


def go(address: str) -> Response:
    return RedirectResponse(address, 303)


def download(content: bytes, name: str, kind: str = "application/toml") -> Response:
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, kind)


def refusal(
    request: Request, status: int, message: str, extra: Mapping[str, Any] | None = None
) -> Response:
    if request.scope["path"].startswith("/api/"):
        content = json.dumps({"detail": message, **(extra or {})})
        return Response(content, status, media_type="application/json")
    return page(request, "refusal", status, error=message)
