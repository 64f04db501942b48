"""Page one as Markdown, to paste into a mail or keep under version control."""

import re

from cdrtest.evidence.document import Block, Bullets, Document, Heading, Paragraph, Table


def markdown(document: Document) -> str:
    parts = [f"# {_text(document.title)}", _text(document.subtitle), *map(_block, document.front)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"## {_text(text)}"
        case Paragraph(text, lead):
            return f"**{_text(lead)}** " * bool(lead) + _text(text)
        case Bullets(items):
            return "\n".join(f"- {_text(item)}" for item in items)
        case Table(caption, header, rows, numeric):
            rule = ["---:" if right else "---" for right in numeric]
            lines = [map(_text, header), rule, *(map(_text, row) for row in rows)]
            return f"{_text(caption)}\n\n" + "\n".join(f"| {' | '.join(x)} |" for x in lines)
    return ""


def _text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|#$&~]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
