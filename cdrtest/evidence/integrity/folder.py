"""A pack appears whole or not at all, and nothing of the user's is lost when it does."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import mkdtemp

from cdrtest.errors import InputError
from cdrtest.evidence.integrity import manifest
from cdrtest.evidence.integrity.manifest import Manifest, NotAPack, sha256


def previous_pack(out: Path, overwrite: bool) -> Manifest | None:
    """The pack that would be replaced, or an `InputError` if `out` may not be written."""
    if Path.cwd().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the working folder. Name a new folder with --out.")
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
    aside = Path(mkdtemp(dir=out.parent, prefix=f".{out.name[:40]}.writing-"))
    new, old = aside / "new", aside / "previous"
    try:
        for name, content in files.items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            with (new / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if previous:
            _carry_over(out, previous, new)
            shutil.copymode(out, new)
            out.rename(old)
        elif out.exists():
            shutil.copymode(out, new)
            out.rmdir()
        new.rename(out)
    finally:
        if old.exists() and new.exists():
            old.rename(out)  # should this fail too, the previous pack stays aside
        shutil.rmtree(aside, ignore_errors=True)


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
