"""`cdrtest serve`."""

from pathlib import Path
from typing import Annotated

import typer

from cdrtest.cli.register import DEFAULT
from cdrtest.cli.terminal import note

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    data: Annotated[Path, typer.Option(help="The folder for uploads and runs.")] = DEFAULT.parent,
    register: Annotated[
        Path | None,
        typer.Option(envvar="CDRTEST_REGISTER", help="By default, register.sqlite in that folder."),
    ] = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str, typer.Option(envvar="CDRTEST_TOKEN", help="A secret that every user must give.")
    ] = "",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name by which users reach it. May be repeated."),
    ] = None,
    upload_mb: Annotated[int, typer.Option(min=1, help="The largest upload.")] = 100,
) -> None:
    """Start the web service."""
    from cdrtest.web.access import Access
    from cdrtest.web.app import server

    access = Access(host, token, tuple(allow_host or ()), upload_mb)
    with server(data, register or data / DEFAULT.name, access, port) as (service, listener):
        address = f"[{host}]" if ":" in host else host
        note(f"Open http://{address}:{listener.getsockname()[1]}/ in a browser. Ctrl-C stops it.")
        service.run([listener])
