"""Is a pack as it was written, and does it follow from the inputs that it holds?"""

import csv
import json
import operator
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from cdrtest.errors import InputError
from cdrtest.evidence.formats.pdf import fonts_in, foreign_characters
from cdrtest.evidence.integrity import format_1, inputs
from cdrtest.evidence.integrity.manifest import (
    NAME,
    DamagedManifest,
    Manifest,
    held,
    sha256,
    software,
)
from cdrtest.evidence.integrity.matching import FITTED, Matcher
from cdrtest.evidence.pack import render, results
from cdrtest.register import Evidence
from cdrtest.study.config import Config
from cdrtest.study.dossier import compile_dossier
from cdrtest.study.engine.backtest import Progress
from cdrtest.study.engine.books import Book

CORE = ("cases.csv", "exclusions.csv", "summary.json")
"""What any release must reproduce."""
DOCUMENTS = ("report.html", "report.pdf", "workbook.xlsx")
MOST_NAMED = 5
_EXACT = Matcher(same_code=True, refitted=False)
_CHART = re.compile(rb"<svg.*?</svg>")
_UNREADABLE = (
    ValueError,
    LookupError,
    TypeError,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(eq=False)
class Verification:
    hashed: int = 0
    recomputed: int = 0
    """Files that were worked out again and agree."""
    manifest_sha256: str = ""
    """Keep this apart from the pack: it shows a pack that was swapped for another sound one."""
    faults: list[tuple[str, str]] = field(default_factory=list)
    """A file and what is wrong with it."""
    doubts: list[tuple[str, str]] = field(default_factory=list)
    """A file that could not be confirmed, and why. It may be sound, or it may have been edited."""
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not (self.faults or self.doubts)

    @property
    def sentence(self) -> str:
        if self.faults:
            names = ", ".join(dict.fromkeys(name for name, _ in self.faults))
            return f"The pack does not verify. At fault: {names}."
        hashes = f"All {self.hashed} files match their hashes"
        unseen = "A result that was edited together with its hash cannot be ruled out."
        if self.doubts:
            some = f"only {self.recomputed}" if self.recomputed else "none"
            return f"The pack is not confirmed. {hashes}, but {some} could be reproduced. {unseen}"
        if not self.recomputed:
            return f"{hashes}. Nothing was recomputed. {unseen}"
        return (
            f"{hashes}, and follow from the pack’s own inputs and settings. That does not show "
            "that those inputs are the undertaking’s true data."
        )


def verify(
    folder: Path, *, recompute: bool = True, progress: Progress = lambda _: None
) -> Verification:
    """Reads nothing outside the folder, and changes nothing in it."""
    try:
        manifest = Manifest.of(folder)
    except DamagedManifest:
        return Verification(faults=[(NAME, "damaged, or not the manifest of an evidence pack")])
    found = Verification(len(manifest.files), manifest_sha256=sha256(folder / NAME))
    for name in dict.fromkeys([*manifest.files, *CORE, *DOCUMENTS]):
        if not (path := held(folder, name)):
            found.faults.append((name, "missing"))
        elif sha256(path) != manifest.files.get(name):
            found.faults.append((name, "changed: its hash is not the manifest’s"))
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    if added := sorted(present - {NAME, *manifest.files}):
        found.notes.append(f"Not part of the pack, and not checked: {', '.join(added[:20])}.")
    if manifest.seeds != {"bootstrap": manifest.config.get("seed")}:
        found.faults.append((NAME, "its seeds are not those of its config"))
    if not recompute:
        return found
    try:
        _recompute(folder, manifest, found, progress)
    except MemoryError:
        found.doubts.append((NAME, "this machine ran out of memory before the study was done"))
    except _UNREADABLE as error:
        found.faults.append((NAME, f"the study cannot be run from the pack: {error}"))
    return found


def _recompute(folder: Path, manifest: Manifest, found: Verification, progress: Progress) -> None:
    first_format = manifest.format_version == 1
    settings = format_1.upgraded(manifest.config) if first_format else manifest.config
    config = Config.checked(settings, NAME)
    if config.report.withhold_inputs and inputs.CELLS not in manifest.files:
        found.doubts.append(("inputs/", "withheld, so no result can be worked out again"))
    elif first_format:
        _first_format(folder, manifest, config, found, progress)
    else:
        _compare(folder, manifest, _again(folder, manifest, config, progress), found)


def _first_format(
    folder: Path, manifest: Manifest, config: Config, found: Verification, progress: Progress
) -> None:
    books = _restored(folder, manifest, config)
    again = inputs.stored(config.model_copy(update={"external": None}), books, None)
    with suppress(InputError):  # today's release refuses some studies that the first one ran
        found.faults += islice(format_1.faults(folder, config, books), MOST_NAMED)
        dossier = compile_dossier(inputs.from_pack(config, folder), books, progress)
        again |= results(dossier, dossier.tables)
    for name in manifest.files:
        if not (path := held(folder, name)) or (name.startswith("inputs/") and name not in again):
            continue
        if name in again and not _differences(name, path.read_bytes(), again[name], _EXACT):
            found.recomputed += 1
        else:
            found.doubts.append((name, "not as this release would write it"))
    found.notes.insert(
        0,
        f"This pack of format 1 was made with other software, cdrtest "
        f"{manifest.software.get('cdrtest')}, whose tests and report have since changed. Only its "
        "reserves, outcomes, Merz-Wüthrich forecasts and scores could show a fault. To confirm "
        "the rest, verify it with the release that made it.",
    )


def _restored(folder: Path, manifest: Manifest, config: Config) -> list[Book]:
    for name in (inputs.CELLS, inputs.LAYOUT, *(f.stored for f in inputs.attachments(config))):
        if name not in manifest.files or not held(folder, name):
            raise ValueError(f"it lacks {name}")
    attached = {(each.role, each.sha256) for each in manifest.inputs}
    for file in inputs.attachments(config):
        if (file.role, sha256(folder / file.stored)) not in attached:
            raise ValueError(f"{file.stored} is not the file that the study was run on")
    return inputs.restore(folder)


def _again(
    folder: Path, manifest: Manifest, config: Config, progress: Progress
) -> dict[str, bytes]:
    books, config = _restored(folder, manifest, config), inputs.from_pack(config, folder)
    locked = None
    if config.report.register_file:
        if not (path := held(folder, inputs.REGISTER)):
            raise ValueError(f"it lacks {inputs.REGISTER}")
        locked = Evidence.from_content(json.loads(path.read_bytes()))
    dossier = compile_dossier(config, books, progress)
    progress("Comparing")
    return inputs.stored(config, books, locked) | render(dossier, locked, manifest)


def _compare(
    folder: Path, manifest: Manifest, again: dict[str, bytes], found: Verification
) -> None:
    other = {name for name, version in software().items() if manifest.software.get(name) != version}
    same_code = "cdrtest_code" not in other
    if other:
        versions = ", ".join(f"{k} {manifest.software.get(k, 'unknown')}" for k in sorted(other))
        found.notes.append(f"The manifest names other software than is installed: {versions}.")
    for name in sorted(again.keys() ^ manifest.files.keys()):
        fault = "left out of the manifest" if name in again else "not a file that the study gives"
        (found.faults if same_code else found.doubts).append((name, fault))
    stored = {name: path.read_bytes() for name in manifest.files if (path := held(folder, name))}
    moved = any(content != again.get(k) for k, content in stored.items() if k.endswith(".csv"))
    refitted = moved and FITTED in manifest.config["forecasters"]
    excused = _excused(stored, again, other)
    for name in (name for name in stored if name in again):
        pair = stored[name], again[name]
        # The manifest's versions are the preparer's word, so they never make a difference agree.
        strict = Matcher(same_code=True, refitted=refitted and not name.endswith((".html", ".md")))
        if not (differences := _differences(name, *pair, strict)):
            found.recomputed += 1
            continue
        if name == "report.html" and "matplotlib" in other:
            pair = _CHART.sub(b"", stored[name]), _CHART.sub(b"", again[name])
        lenient = Matcher(same_code, refitted)
        if name not in excused and (faults := _differences(name, *pair, lenient)):
            found.faults += [(name, fault) for fault in faults]
        else:
            found.doubts.append((name, differences[0]))
    if found.doubts and not found.faults:
        found.notes.append(
            "Other software, fonts or rounding could explain what is not confirmed. To settle it, "
            "verify with the versions in manifest.json, or run the study again."
        )


def _excused(stored: dict[str, bytes], again: dict[str, bytes], other: set[str]) -> set[str]:
    """The files that a sound pack may fail to reproduce, given the software that differs."""
    if "cdrtest_code" in other:
        return stored.keys() - CORE
    # A PDF can only be compared byte for byte, which needs the same figures, libraries and fonts.
    page, typeset = again["report.html"], (each.get("report.pdf", b"") for each in (stored, again))
    other_fonts = foreign_characters(page.decode()) and operator.ne(*map(fonts_in, typeset))
    reasons = {
        "report.pdf": other_fonts
        or stored.get("report.html") != page
        or other & {"typst", "matplotlib"},
        "workbook.xlsx": "xlsxwriter" in other,
    }
    return {name for name, reason in reasons.items() if reason}


def _differences(name: str, stored: bytes, again: bytes, matcher: Matcher) -> list[str]:
    if stored == again:
        return []
    if name.endswith(".pdf"):
        return ["not the document that the study gives"]
    try:
        faults = list(islice(matcher.differences(name, stored, again), MOST_NAMED + 1))
    except _UNREADABLE:
        return ["cannot be read"]
    return faults[:MOST_NAMED] + ["and more"] * (len(faults) > MOST_NAMED)
