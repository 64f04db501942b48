"""What a request brings: the service's state, and forms as the options that they stand for."""

import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO
from urllib.parse import urlencode

from fastapi import Depends, Request
from starlette.datastructures import FormData, ImmutableMultiDict, UploadFile

from cdrtest.data import ReadOptions
from cdrtest.errors import InputError
from cdrtest.web.access import Access
from cdrtest.web.runs import Runs
from cdrtest.web.uploads import Order, Uploads

LISTS = ("sheet", "key", "threshold", "forecaster", "basis", "exclude")
PAIRS = ("column", "segments")
Fields = ImmutableMultiDict[str, Any]


@dataclass(frozen=True)
class Service:
    access: Access
    register: Path
    uploads: Uploads
    runs: Runs


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _form(request: Request) -> AsyncIterator[FormData]:
    async with request.form() as form:
        yield form


State = Annotated[Service, Depends(_service)]
Posted = Annotated[FormData, Depends(_form)]


def typed(form: Fields) -> dict[str, str]:
    """The fields that were filled in. Repeated ones are joined, one a line."""
    texts = {name: [x for x in form.getlist(name) if isinstance(x, str)] for name in form}
    joined = {name: "\n".join(values).strip() for name, values in texts.items()}
    return {name: text for name, text in joined.items() if text}


def sent(form: Fields, name: str) -> list[tuple[str, BinaryIO]]:
    files = [each for each in form.getlist(name) if isinstance(each, UploadFile)]
    return [(file.filename, file.file) for file in files if file.filename]


def order_from(values: Mapping[str, str], reading_only: bool = False) -> Order:
    fields = (ReadOptions if reading_only else Order).model_fields
    given: dict[str, Any] = {name: text for name, text in values.items() if name in fields}
    if values.get("amounts") in ("cumulative", "incremental", "transactions"):
        given[values["amounts"]] = True
    for name in given.keys() & {*LISTS, *PAIRS}:
        given[name] = [line.strip() for line in given[name].splitlines() if line.strip()]
    for name in given.keys() & set(PAIRS):
        pairs = [
            line.partition("=") if name == "column" else line.rpartition("=")
            for line in given[name]
        ]
        given[name] = {key.strip() or "*": value.strip() for key, _, value in pairs}
    if "threshold" in given:
        if unclear := re.search(r"\d+,\d\d+", values["threshold"]):
            raise InputError(
                f"Is {unclear[0]} one threshold or two? Write a decimal point, or put ; between."
            )
        given["threshold"] = [
            percent(text) for text in re.split(r";|, ", ";".join(given["threshold"]))
        ]
    return Order.checked(given)


def percent(text: str) -> str:
    """A field that is labelled as a percentage."""
    text = text.strip().replace(",", ".")
    if re.fullmatch(r"0?\.\d*[1-9]\d*", text[:20]):
        raise InputError(
            f"Is {text} meant as {float(text[:20]) * 100:g}% or as {text}%? Type the % sign."
        )
    return text.removesuffix("%").strip() + "%"


def query_for(order: Mapping[str, Any]) -> str:
    """The form as it was filled in for a run."""
    values = dict(order)
    for name in values.keys() & set(PAIRS):
        values[name] = [f"{key}={value}" for key, value in values[name].items()]
    if "threshold" in values:
        shares = (t if isinstance(t, str) else f"{t * 100:g}%" for t in values["threshold"])
        values["threshold"] = "; ".join(shares)
    values["exclude"] = [
        ":".join(str(link[part]) for part in ("triangle", "origin", "age") if part in link)
        for link in values.get("exclude", ())
    ]
    values["amounts"] = [
        k for k in ("cumulative", "incremental", "transactions") if values.pop(k, 0)
    ]
    return urlencode(values, doseq=True)
