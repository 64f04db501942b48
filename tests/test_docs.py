"""Each page's commands and examples run, in order, from a copy of the example folders."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

from cdrtest.reserving.methods import METHODS
from cdrtest.study.config import Config
from cdrtest.study.roster import FORECASTERS
from docs import generate

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def pages_with(pattern):
    pages = [page for page in PAGES if re.search(pattern, page.read_text(encoding="utf-8"))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("```(sh|python|toml)")
def test_examples_run(page, cli, tmp_path, monkeypatch):
    for folder in ("triangles", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    # So that those which a page adds are taken out again.
    monkeypatch.setitem(FORECASTERS, "loaded", None)
    monkeypatch.setitem(METHODS, "benktander", METHODS["chain_ladder"])
    names = {}
    for language, code in FENCE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            Config.checked({"source": [{"sample": "clrd"}]} | tomllib.loads(code))
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("cdrtest "):
                    done = cli(*shlex.split(line, comments=True)[1:])
                    assert done.code == 0, f"{line}\n{done.err}"


@pages_with(r"\]\(")
def test_links_lead_somewhere(page):
    text = FENCE.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_help_names_every_forecaster(cli):
    assert set(FORECASTERS) <= set(re.findall(r"\w+", cli("backtest", "--help").out))


@pytest.mark.parametrize("name", generate.pages())
def test_generated_pages_are_current(name):
    written = (ROOT / "docs" / name).read_text(encoding="utf-8")
    assert written == generate.pages()[name], "run python -m docs.generate"
