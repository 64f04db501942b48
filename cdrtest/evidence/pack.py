"""From a config to the files of a pack."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

from cdrtest import register
from cdrtest.evidence.formats.html import html
from cdrtest.evidence.formats.markdown import markdown
from cdrtest.evidence.formats.pdf import pdf
from cdrtest.evidence.formats.workbook import workbook
from cdrtest.evidence.integrity import inputs
from cdrtest.evidence.integrity.folder import previous_pack, publish
from cdrtest.evidence.integrity.manifest import NAME, Manifest, creation_time, software
from cdrtest.evidence.report import report
from cdrtest.evidence.sections.summary import actions, statements
from cdrtest.output import csv_text, json_text
from cdrtest.study.config import Config
from cdrtest.study.dossier import Dossier, compile_dossier
from cdrtest.study.engine.backtest import Progress
from cdrtest.study.study import Study


def write_pack(
    config: Config, out: Path, *, overwrite: bool = False, progress: Progress = lambda _: None
) -> Study:
    """Run the study and write its pack. `overwrite` replaces an earlier pack, and nothing else."""
    previous_pack(out, overwrite)  # a refusal should not wait for the study
    created = creation_time()
    progress("Reading")
    books, locked = config.books(), locked_forecasts(config)
    manifest = Manifest(
        created=created,
        config=inputs.resolved(config),
        seeds={"bootstrap": config.seed},
        software=software(),
        inputs=inputs.hashes(config, books, locked),
    )
    files = {} if config.report.withhold_inputs else inputs.stored(config, books, locked)
    dossier = compile_dossier(config, books, progress)
    progress("Writing the pack")
    files |= render(dossier, locked, manifest)
    manifest.files = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
    files[NAME] = json_text(manifest.model_dump(mode="json")).encode()
    publish(out, files, overwrite)
    return dossier.study


def locked_forecasts(config: Config) -> register.Evidence | None:
    path = config.report.register_file
    return register.evidence(path) if path else None


def render(
    dossier: Dossier, locked: register.Evidence | None, manifest: Manifest
) -> dict[str, bytes]:
    """Every file that follows from the study."""
    tables = dossier.tables | ({"register": locked.scores} if locked else {})
    document = report(dossier, locked, manifest)
    with ThreadPoolExecutor(1) as pool:  # Typst lets other threads run
        typeset = pool.submit(pdf, document, manifest.created)
        texts = {"report.html": html(document), "summary.md": markdown(document)}
        files = {name: text.encode() for name, text in texts.items()} | results(dossier, tables)
        files["workbook.xlsx"] = workbook(dossier.study, tables, document, manifest.created)
        return files | {"report.pdf": typeset.result()}


def results(dossier: Dossier, tables: Mapping[str, pd.DataFrame]) -> dict[str, bytes]:
    study = dossier.study
    findings = {
        "title": study.config.report.title,
        "model": study.model,
        "verdict": study.verdict,
        "verdicts": {basis: result.verdict for basis, result in study.bases.items()},
        "statements": [f"{each.lead} {each.text}" for each in statements(study)],
        "actions": actions(dossier),
        "tests": study.tests,
        "coverage": study.coverage,
    }
    texts = study.summary.files(**findings)
    texts |= {f"tables/{name}.csv": csv_text(table) for name, table in tables.items()}
    for name, models in dossier.models.items():
        for basis, model in models.items():
            texts[f"selection/{name}-{basis}.json"] = json_text(model.record.content())
    return {name: text.encode() for name, text in texts.items()}
