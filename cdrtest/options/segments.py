"""Which Solvency II segment each triangle belongs to."""

from typing import Annotated

from pydantic import Field

from cdrtest.options.base import Options, option


class SegmentOptions(Options):
    segments: dict[str, Annotated[int, Field(ge=1, le=12)]] = option(
        {},
        "Solvency II segments",
        "The Solvency II segment of a triangle or key value; `*`, or no name, is all the rest.",
        metavar="[NAME=]SEGMENT",
        flag="segment",
    )
