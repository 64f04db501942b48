"""Puts the sections in order, with the preparer's commentary and numbered captions."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from cdrtest.evidence import words as w
from cdrtest.evidence.document import Block, Document, Figure, Paragraph, Section, Table
from cdrtest.evidence.integrity.manifest import Manifest
from cdrtest.evidence.sections import (
    alternatives,
    appendices,
    assurance,
    basis,
    causes,
    method,
    results,
    summary,
)
from cdrtest.register import Evidence
from cdrtest.study.dossier import Dossier

COMMENTARY_TINT = "#f1f3f6"


def report(dossier: Dossier, locked: Evidence | None, manifest: Manifest) -> Document:
    study = dossier.study
    options, numbers = study.config.report, Counter[str]()
    writers: dict[str, Callable[[Dossier], Iterable[Block]]] = {
        "scope": basis.scope,
        "data": basis.data,
        "method": method.method,
        "tests": results.tests,
        "results": results.results,
        "comparison": results.comparison,
        "surprises": causes.surprises,
        "assumptions": causes.assumptions,
        "sensitivity": causes.sensitivity,
        "challengers": alternatives.challengers,
        "outlook": alternatives.outlook,
        "register": lambda _: alternatives.register(locked),
        "recomputation": assurance.recomputation,
        "limits": assurance.limits,
        "findings": assurance.findings,
        "sign_off": assurance.sign_off,
        "rules": assurance.rules,
    }

    def commentary(topic: str) -> Iterator[Paragraph]:
        text = dict[str, str](options.commentary.items()).get(topic, "").strip()
        for k, paragraph in enumerate(re.split(r"\n\s*\n", text) if text else ()):
            lead = "" if k else "Preparer’s commentary."
            yield Paragraph(" ".join(paragraph.split()), lead, COMMENTARY_TINT)

    def numbered(block: Block) -> Block:
        if not isinstance(block, Table | Figure) or not block.caption:
            return block
        numbers[block.kind] += 1
        return replace(
            block, caption=f"{block.kind.title()} {numbers[block.kind]}. {block.caption}"
        )

    sections = [
        Section(str(k), title, [*map(numbered, writers[topic](dossier)), *commentary(topic)])
        for k, (topic, title) in enumerate(w.SECTIONS.items(), 1)
    ]
    sections += appendices.cases(study)
    sections.append(
        Section(
            "B", "Checking this pack", list(appendices.checking(study, manifest)), new_page=True
        )
    )
    facts = [
        options.entity,
        w.some(summary.triangles_scored(study), "triangle"),
        f"opening at {w.years(study.cases['valuation'])}",
    ]
    return Document(
        options.title,
        " · ".join(filter(None, facts)),
        f"issued {manifest.created:%Y-%m-%d}",
        [*summary.page_one(dossier), *commentary("summary")],
        sections,
    )
