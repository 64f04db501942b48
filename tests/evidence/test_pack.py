import io
import json
import re
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pandas as pd
import pytest
import typst

from cdrtest import register
from cdrtest.evidence import verify, write_pack
from cdrtest.evidence.document import Document, Paragraph, listing
from cdrtest.evidence.formats.pdf import pdf
from cdrtest.study.config import read_config
from tests.synthetic import market

needs_pdftotext = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


def pdf_text(content):
    command = ["pdftotext", "-enc", "UTF-8", "-", "-"]
    return subprocess.run(command, input=content, capture_output=True, check=True).stdout.decode()


def readable(folder):
    """Every file as text, with the workbook unpacked."""
    files = contents(folder)
    with zipfile.ZipFile(io.BytesIO(files["workbook.xlsx"])) as book:
        files |= {name: book.read(name) for name in book.namelist()}
    texts = {name: content.decode(errors="ignore") for name, content in files.items()}
    return texts | ({"pdf": pdf_text(files["report.pdf"])} if shutil.which("pdftotext") else {})


def test_the_same_study_gives_the_same_bytes_also_from_threads(made, tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1900000000")
    folders = [tmp_path / "one", tmp_path / "other"]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda out: write_pack(made.config, out), folders))
    first = contents(made.pack)
    for folder in folders:
        assert [name for name, content in contents(folder).items() if content != first[name]] == []


def test_a_pack_holds_no_more_of_the_register_than_its_report_shows(made):
    assert [name for name, text in readable(made.pack).items() if "Smith" in text] == []
    assert [name for name in contents(made.pack) if "sqlite" in name] == []


def test_a_register_that_grows_during_the_run_spoils_nothing(made, tmp_path):
    folder = shutil.copytree(made.folder, tmp_path / "study")
    said = {"forecaster": "Claims", "wording": "Late", "due": "2999-12-31", "basis": "EUR"}

    def grow(step):
        register.add(folder / "forecasts.sqlite", [register.Judgement(**said, probability=0.5)])
        said["wording"] += "r"

    write_pack(read_config(folder / "study.toml"), tmp_path / "pack", progress=grow)
    assert verify(tmp_path / "pack").ok


def test_no_file_names_a_folder_of_this_machine(made):
    assert [name for name, text in readable(made.pack).items() if made.folder.name in text] == []


def test_the_page_keeps_names_as_text_and_loads_nothing(made):
    page = (made.pack / "report.html").read_text(encoding="utf-8")
    assert "Segment: &lt;i&gt;x&lt;/i&gt;" in page
    assert "<i>" not in page
    assert not re.search(r'(src|href)="[^#]', page)
    assert register.verify(made.config.report.register_file).head in page
    cases = pd.read_csv(made.pack / "cases.csv")
    assert set(cases["triangle"]) == {"'=1+1", *made.names[1:]}


@needs_pdftotext
def test_the_pdf_keeps_the_users_words_and_signs_nothing(made):
    text = " ".join(pdf_text((made.pack / "report.pdf").read_bytes()).split())
    for words in (*made.names[:3], "One large claim, #[not] *markup*.", "2031-06-30", "unsigned"):
        assert words in text
    assert "東京海上" in text or "[U+6771][U+4EAC][U+6D77][U+4E0A]" in text


@needs_pdftotext
def test_characters_without_a_font_are_spelt_out(monkeypatch):
    fonts = typst.Fonts
    monkeypatch.setattr(typst, "Fonts", lambda **o: fonts(**o | {"include_system_fonts": False}))
    blocks = [
        Paragraph("Zürich Ωμέγα 東京 bell\x07\t\ufeff\U000e0001\ue000"),
        listing("", ["Name"], [["x" * 300]]),
    ]
    text = pdf_text(pdf(Document("Title", "", "", blocks), datetime.now(UTC)))
    assert "Zürich Ωμέγα [U+6771][U+4EAC] bell[U+0007]" in text
    assert "had no font for some characters" in " ".join(text.split())
    assert text.count("x") >= 300


def test_withheld_inputs_appear_nowhere(tmp_path, cli):
    cells = market(2, size=7).to_frame().drop(columns="incurred")
    cells["paid"] = (cells["paid"] * 1000).round()
    cells.loc[3, "paid"] *= 10  # so that the data checks flag a cell
    cells.to_csv(tmp_path / "book.csv", index=False)
    study = "[[source]]\nfiles = 'book.csv'\n[report]\nwithhold_inputs = true"
    (tmp_path / "study.toml").write_text(study, encoding="utf-8")
    assert cli("run", tmp_path / "study.toml", "--out", tmp_path / "pack").code == 0
    texts = readable(tmp_path / "pack")
    assert "out by a power of ten" in texts["tables/data_checks.csv"]
    amounts = re.compile(rf"(?<![\d.])({'|'.join(f'{x:.0f}' for x in cells['paid'])})(?!\d)")
    shown = [
        name for name, text in texts.items() if amounts.search(re.sub(r",(?=\d{3}\b)", "", text))
    ]
    assert shown == []
    done = cli("verify", tmp_path / "pack")
    assert done.code == 3
    assert "withheld" in done.out
    assert cli("verify", tmp_path / "pack", "--hashes-only").code == 0


def test_strict_fails_a_failing_model_and_still_writes_the_pack(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = market(60, size=8).to_frame()
    cells.loc[cells["valuation"] == 2008, ["paid", "incurred"]] *= 1.3
    cells.to_csv("market.csv", index=False)
    both = "--forecaster", "mw_normal", "--forecaster", "mw_t"
    done = cli("run", "market.csv", "--strict", "--valuations", "latest", *both)
    assert done.code == 1
    assert "Paid against incurred" in done.out
    assert done.out.count("= QPS") == 1
    cases = pd.read_csv("reports/market/cases.csv").query(
        "basis == 'paid' and forecaster == 'mw_t'"
    )
    weighted = cases["crps"].sum() / cases["opening_reserve"].sum()
    assert f" {weighted:.3f} " in re.search(r"\d  mw_t .*", done.out)[0]
    summary = json.loads((tmp_path / "reports/market/summary.json").read_bytes())
    assert summary["verdict"] == "fail"
    assert summary["statements"][0].startswith("Verdict: fail.")
    assert cli("run", "market.csv").code == 2
    if shutil.which("chromium"):
        explore(tmp_path / "reports/market/report.html")


def explore(report):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(report.as_uri())
        assert page.inner_text("output") == "Showing 25 of 120"
        page.fill("input", "t17")
        page.click("#explorer button:text-is('Reserve')")
        reserves = page.locator("#explorer td:nth-child(4)").all_inner_texts()
    low, high = sorted(float(text.replace(",", "")) for text in reserves)
    assert reserves == [f"{high:,.0f}", f"{low:,.0f}"]
