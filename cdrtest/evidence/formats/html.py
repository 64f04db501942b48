"""The document as one HTML page that loads nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from cdrtest.evidence.document import Document

_TEMPLATES = Environment(
    loader=PackageLoader("cdrtest.evidence.formats"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}


def html(document: Document) -> str:
    return _TEMPLATES.get_template("report.html").render(document=document)
