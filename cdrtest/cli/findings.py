"""Page one's table and verdict, in the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cdrtest.cli.terminal import say, show, show_notices

if TYPE_CHECKING:
    from cdrtest.evidence.document import Table
    from cdrtest.study.study import Study


def show_page_one(study: Study) -> None:
    from cdrtest.evidence.sections import summary
    from cdrtest.evidence.sections.context import Context

    context = Context(study)
    show_notices(summary.notices(context))
    for table in (summary.lines_table(context), summary.scores_table(context)):
        _show(table)
    verdict = summary.banner(context)
    lines = [f"Verdict: {verdict.word}. {verdict.headline}", verdict.text, ""]
    lines += [f"{k}. {action}" for k, action in enumerate(summary.first_actions(context), 1)]
    say("\n".join(lines).replace("\N{NO-BREAK SPACE}", " "))


def _show(table: Table) -> None:
    import pandas as pd

    # The page wraps its headings, which a terminal cannot.
    short = {"One-in-200 loss": "1 in 200", "Worst outcome": "Worst"}
    header = [short.get(text, text).removeprefix("Status on ") for text in table.header]
    right = {text: "" for text, numeric in zip(header, table.numeric, strict=True) if numeric}
    show(pd.DataFrame(list(table.rows), columns=header), table.title, right)
