"""What the user adds to an evidence pack."""

from pathlib import Path

from cdrtest.options import Options


class Report(Options):
    title: str = "Back-test of the one-year claims development result"
    preparer: str = ""
    reviewer: str = ""
    withhold_inputs: bool = False
    register_file: Path | None = None
