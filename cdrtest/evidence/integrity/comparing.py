"""Opens two packs for `study.changes` to compare."""

import json
from pathlib import Path

from cdrtest.errors import InputError
from cdrtest.evidence.integrity import inputs
from cdrtest.evidence.integrity.manifest import Manifest, held, sha256
from cdrtest.study.analyses.changes import Changes, Edition, changes


def diff(old: Path, new: Path) -> Changes:
    """Changed settings, restated cells, and moved scores and verdicts."""
    return changes(_edition(old), _edition(new))


def _edition(folder: Path) -> Edition:
    manifest = Manifest.of(folder)

    def intact(name: str) -> Path:
        if not (path := held(folder, name)) or sha256(path) != manifest.files.get(name):
            raise InputError(
                f"{folder / name} is missing or was changed after the pack was written. "
                "`cdrtest verify` says what differs."
            )
        return path

    summary, config = json.loads(intact("summary.json").read_bytes()), manifest.config
    cases = inputs.read_results(intact("cases.csv"))
    headline = (cases["forecaster"] == summary["model"]) & (
        cases["threshold"] == config["thresholds"][0]
    )
    cells = None
    if inputs.CELLS in manifest.files:
        cells = inputs.read_results(intact(inputs.CELLS)).drop(columns="number")
        # Sources pair up by name where they have one, and by position where not.
        names = [source["name"] or str(k) for k, source in enumerate(config["source"], 1)]
        cells["source"] = cells["source"].map(dict(enumerate(names, 1)))
    hashes = {each.name: each.sha256[:12] for each in manifest.inputs}
    settings = config | {"input": hashes, "software": manifest.software}
    return Edition(settings, summary, cases[headline], cells)
