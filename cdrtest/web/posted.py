"""What a posted form brings: its texts and its files."""

import re
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import FormData, UploadFile

from cdrtest.errors import InputError
from cdrtest.web.uploads import Sent


async def _form(request: Request) -> AsyncIterator[FormData]:
    async with request.form(max_fields=5000) as form:
        yield form


Posted = Annotated[FormData, Depends(_form)]


def typed(form: FormData) -> dict[str, str]:
    """The fields that were filled in. Repeated ones are joined, one a line."""
    texts = {name: [x for x in form.getlist(name) if isinstance(x, str)] for name in form}
    joined = {name: "\n".join(values).strip() for name, values in texts.items()}
    return {name: text.replace("\r\n", "\n") for name, text in joined.items() if text}


def sent(form: FormData, name: str) -> Sent:
    files = [each for each in form.getlist(name) if isinstance(each, UploadFile)]
    return [(file.filename, file.file) for file in files if file.filename]


def percent(text: str) -> str:
    """A field that is labelled as a percentage."""
    text = text.strip().replace(",", ".")
    if re.fullmatch(r"0?\.\d*[1-9]\d*", text[:20]):
        raise InputError(
            f"Is {text} meant as {float(text[:20]) * 100:g}% or as {text}%? Type the % sign."
        )
    return text.removesuffix("%").strip() + "%"
