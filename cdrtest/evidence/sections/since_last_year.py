"""What the new diagonal, restatements and changed settings each did."""

from collections.abc import Iterator

from cdrtest.evidence import words as w
from cdrtest.evidence.document import BLANK, Block, Columns, Paragraph, listing, status, table
from cdrtest.evidence.sections.context import Context
from cdrtest.options.catalogue import catalogue
from cdrtest.study.analyses.changes import NOT_SETTINGS

MOST_SHOWN = 6


def since_last_year(c: Context) -> Iterator[Block]:
    changes = c.changes
    assert changes
    yield Paragraph(" ".join([changes.sentences[0], *changes.sentences[2:4]]))
    steps = changes.steps
    rows = steps[["step"]].drop_duplicates()
    columns: Columns = {"step": ("Step", str)}
    for name in c.bases[:2]:
        own = steps[steps["basis"] == name].set_index("step")[["q995", "change", "verdict"]]
        rows = rows.join(own.add_prefix(name), on="step")
        columns[f"{name}q995"] = f"One-in-200 loss{c.on(name)}", c.money
        columns[f"{name}change"] = "Change", c.money
        columns[f"{name}verdict"] = "Verdict", status
    note = (
        f"{c.unit}Each step keeps the changes above it, and is before any loading. Restatements "
        "are changes to last year’s data. The new diagonal is the latest year of data."
    )
    yield table("From last year’s result to this year’s", rows, columns, note)
    settings = changes.settings[~changes.settings["setting"].str.startswith(NOT_SETTINGS)]
    if len(settings):
        altered = [
            (_label(row.setting), *(w.without_code_names(x) for x in (row.old, row.new)))
            for row in w.rows(settings.fillna(BLANK))
        ]
        yield listing("Changed settings", ["Setting", "Last year", "This year"], altered)
    if len(cells := changes.cells) and not c.study.config.report.withhold_inputs:
        size = (cells["new"].fillna(0) - cells["old"].fillna(0)).abs()
        columns = c.line_column | {
            "measure": ("Measure", str),
            "origin": ("Accident year", w.right),
        }
        columns |= {"age": ("Age", w.right), "old": ("Was", c.money), "new": ("Now", c.money)}
        largest = cells.loc[size.nlargest(MOST_SHOWN).index]
        yield table("The largest restatements", largest, columns, c.unit.strip())


def _label(setting: str) -> str:
    """As the form names it: method.tail.paid is “Tail: paid”."""
    parts = setting.split(".")
    for k, part in enumerate(parts):
        if option := catalogue().get(part.partition("[")[0]):
            return ": ".join([option.label, *parts[k + 1 :]])
    return setting
