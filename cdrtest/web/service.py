"""The service's state, which every route is handed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from cdrtest.web.access import Access
from cdrtest.web.orders import Orders
from cdrtest.web.runs import Runs
from cdrtest.web.uploads import Uploads


@dataclass(frozen=True)
class Service:
    access: Access
    register: Path
    uploads: Uploads
    orders: Orders
    runs: Runs


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


State = Annotated[Service, Depends(_service)]
