"""A bounded queue of runs, and the record of them that outlives the service."""

import io
import json
import sqlite3
import zipfile
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import RLock, Thread
from typing import Any, Literal

from pydantic import BaseModel

from cdrtest.errors import InputError
from cdrtest.register import NotFound
from cdrtest.register.store import now
from cdrtest.study.analyses.changes import Changes
from cdrtest.study.config import Config
from cdrtest.web.uploads import Order, Uploads
from cdrtest.web.worker import Worker

FORMAT_VERSION = 1
MOST_WAITING = 20
CUT_OFF = "The service was stopped before this run had finished. Run it again."


class QueueFull(InputError):
    pass


class Run(BaseModel):
    number: int
    created: str
    upload: str
    files: list[str]
    order: dict[str, Any]
    status: Literal["queued", "running", "done", "failed", "interrupted"] = "queued"
    message: str = ""
    """The step under way, or why there is no pack."""
    verdict: str = ""

    @property
    def active(self) -> bool:
        return self.status in ("queued", "running")


class Runs:
    def __init__(self, folder: Path, uploads: Uploads) -> None:
        self.folder, self.uploads, self.worker = folder, uploads, Worker()
        self._lock, self._stopping = RLock(), False
        self._queue: SimpleQueue[tuple[int, Config] | None] = SimpleQueue()
        self._db = _own(folder)
        records = self._db.execute("SELECT record FROM runs ORDER BY number")
        self._runs = {run.number: run for run in (Run(**json.loads(r)) for (r,) in records)}
        for run in self.all():
            if run.active:
                self._change(run.number, status="interrupted", message=CUT_OFF)
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping = True
        self._queue.put(None)
        while self._thread.is_alive():
            self.worker.stop()
            self._thread.join(0.1)
        self._db.close()

    def submit(self, upload: str, order: Order) -> Run:
        config = self.uploads.config(upload, order)
        with self._lock:
            if sum(run.active for run in self._runs.values()) >= MOST_WAITING:
                raise QueueFull(f"{MOST_WAITING} runs are waiting. Try again when one has ended.")
            run = Run(
                number=max(self._runs, default=0) + 1,
                created=now().strftime("%Y-%m-%dT%H:%M:%SZ"),
                upload=upload,
                files=[path.name for path in config.source[0].files],
                order=order.model_dump(mode="json", exclude_defaults=True),
            )
            self._keep(run)
            self._queue.put((run.number, config))
        return run

    def all(self) -> list[Run]:
        """The newest first."""
        with self._lock:
            return list(reversed(self._runs.values()))

    def get(self, number: int) -> Run:
        if number not in self._runs:
            raise NotFound(f"There is no run {number}.")
        return self._runs[number]

    def ahead_of(self, number: int) -> int:
        return sum(run.active and run.number < number for run in self.all())

    def pack(self, number: int) -> dict[str, Path]:
        """Its files by name. Nothing else on the disk can be asked for."""
        folder = self.folder / str(number)
        if self.get(number).status != "done" or not folder.is_dir():
            raise NotFound(f"Run {number} has no pack.")
        return {
            p.relative_to(folder).as_posix(): p for p in sorted(folder.rglob("*")) if p.is_file()
        }

    def file(self, number: int, name: str) -> Path:
        if not (path := self.pack(number).get(name)):
            raise NotFound(f"The pack of run {number} has no such file.")
        return path

    def summary(self, number: int) -> Any:
        return json.loads(self.file(number, "summary.json").read_bytes())

    def zipped(self, number: int) -> bytes:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, path in self.pack(number).items():
                archive.write(path, f"pack-{number}/{name}")
        return content.getvalue()

    def compare(self, old: int, new: int) -> Changes:
        from cdrtest.evidence import diff

        return diff(*(self.file(number, "manifest.json").parent for number in (old, new)))

    def _keep(self, run: Run) -> None:
        record = json.dumps(run.model_dump())
        with self._lock:
            self._db.execute("REPLACE INTO runs VALUES (?, ?)", (run.number, record))
            self._runs[run.number] = run

    def _change(self, number: int, **changes: str) -> None:
        run = self._runs[number] = self._runs[number].model_copy(update=changes)
        # A full disk must not stop the queue; after a restart the run shows as cut off.
        with suppress(sqlite3.Error):
            self._keep(run)

    def _work(self) -> None:
        while (job := self._queue.get()) and not self._stopping:
            self._run(*job)

    def _run(self, number: int, config: Config) -> None:
        def step(text: str) -> None:
            self._runs[number] = self._runs[number].model_copy(update={"message": text})

        self._change(number, status="running", message="Starting")
        try:
            verdict = self.worker.write_pack(config, self.folder / str(number), step)
            self._change(number, status="done", message="", verdict=verdict)
        except (InputError, OSError) as error:
            if not self._stopping:
                message = self.uploads.without_folders(str(error))
                self._change(number, status="failed", message=message)


def _own(folder: Path) -> sqlite3.Connection:
    """The record of runs, locked until it is closed so that two services never share it."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "runs.sqlite"
    db = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise sqlite3.DatabaseError(f"it is in format {version}, so upgrade cdrtest")
        db.execute("CREATE TABLE IF NOT EXISTS runs (number INTEGER PRIMARY KEY, record TEXT)")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    except sqlite3.DatabaseError as error:
        db.close()
        why = "another service is using it" if "locked" in str(error) else error
        raise InputError(
            f"{path} cannot be opened: {why}. Name another folder with --data."
        ) from None
    return db
