"""A pack appears whole or not at all, and nothing of the user's is lost when it does."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cdrtest.errors import InputError
from cdrtest.evidence.integrity import manifest
from cdrtest.evidence.integrity.manifest import Manifest, NotAPack, sha256

# The second form is the hidden folder that the first release wrote in.
_UNFINISHED = re.compile(r"(?P<a>.+)\.unfinished-[0-9a-f]{8}|\.(?P<b>.+)\.writing-\w{8}")
NAME_LENGTH = 40
ABANDONED_AFTER = 600
"""Seconds. Writing the files takes a few at most."""


def previous_pack(out: Path, overwrite: bool) -> Manifest | None:
    """The pack that would be replaced, or an `InputError` if `out` may not be written."""
    if Path.cwd().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the working folder. Name a new folder with --out.")
    _clear_up(out.resolve())
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return None
    try:
        previous = Manifest.of(out)
    except NotAPack:
        raise InputError(
            f"{out} exists and is not an evidence pack, so it is never replaced. "
            "Name a new folder with --out."
        ) from None
    if not overwrite:
        raise InputError(
            f"{out} already holds a pack. Name a new folder with --out, or give --overwrite."
        )
    return previous


def publish(out: Path, files: Mapping[str, bytes], overwrite: bool) -> None:
    previous, out = previous_pack(out, overwrite), out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    # Not mkdtemp: on Windows, what is made inside its folder stays private after a move.
    aside = out.with_name(f"{out.name[:NAME_LENGTH]}.unfinished-{secrets.token_hex(4)}")
    new, old = aside / "new", aside / "previous"
    try:
        new.mkdir(parents=True)
        if out.exists():
            shutil.copymode(out, new)
        for folder in {(new / name).parent for name in files} - {new}:
            folder.mkdir()
        for name, content in files.items():
            with (new / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if previous:
            _carry_over(out, previous, new)
            out.rename(old)
        elif out.exists():
            out.rmdir()
        new.rename(out)
    finally:
        if old.exists() and new.exists():
            old.rename(out)  # should this fail too, the previous pack stays aside
        shutil.rmtree(aside, ignore_errors=True)


def _clear_up(out: Path) -> None:
    """Remove what killed runs left beside `out`, and put back a pack that one had set aside."""
    for aside in out.parent.glob("*-????????"):
        if not (match := _UNFINISHED.fullmatch(aside.name)) or aside.is_symlink():
            continue
        ours = (match["a"] or match["b"]) == out.name[:NAME_LENGTH]
        with suppress(OSError):  # another user's, or just finished
            parts = {part.name for part in aside.iterdir()}
            abandoned = time.time() - aside.stat().st_mtime > ABANDONED_AFTER
            if parts == {"new", "previous"}:  # killed between the two renames
                if not ours or out.exists():
                    continue
                (aside / "previous").rename(out)
            if parts <= {"new", "previous"} and (ours or abandoned):
                # Moved first, so that a run still writing there fails, and publishes no part.
                gone = aside.with_name(aside.name[:-8] + secrets.token_hex(4))
                shutil.rmtree(aside.rename(gone))


def _carry_over(old: Path, previous: Manifest, new: Path) -> None:
    """Copy what the user added. A file that they changed, as by signing it, gets a new name."""
    for path in sorted(old.rglob("*")):
        name = path.relative_to(old).as_posix()
        target = new / name
        if path.is_dir() and not path.is_symlink():
            if not any(own.startswith(f"{name}/") for own in previous.files):
                target.mkdir(parents=True, exist_ok=True)
        elif name != manifest.NAME and (
            path.is_symlink() or previous.files.get(name) != sha256(path)
        ):
            while target.exists() or (
                target.name != path.name and (path.parent / target.name).exists()
            ):
                target = target.with_stem(f"{target.stem}.kept")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, target, follow_symlinks=False)
