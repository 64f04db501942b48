"""As a user, in real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import cdrtest

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="browser test: there is no chromium on PATH")
TOKEN = "correct-horse-battery"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
        yield page
        assert not faults


def press(page, name):
    page.get_by_role("button", name=name).click()


def test_from_upload_to_verdict_to_pdf(page, client, tmp_path, triangles):
    cells = cdrtest.load(triangles / "long.csv").to_frame()
    file = tmp_path / "motor.csv"
    cells.pivot_table("paid", "origin", cells["valuation"] - cells["origin"] + 1).to_csv(file)
    page.goto(str(client.base_url))
    page.get_by_label("Drop your files").set_input_files(file)
    press(page, "Read the files")
    expect(page.get_by_role("alert")).to_contain_text("Measure paid")
    page.get_by_label("Measure").select_option("paid")
    press(page, "Read again")
    expect(page.locator("table.triangle")).to_contain_text(f"{cells['paid'].max():,.0f}")
    page.get_by_label("Threshold").fill("5")
    press(page, "Run the back-test")
    expect(page.get_by_role("heading", name="Verdict: inconclusive")).to_be_visible(timeout=120_000)
    with page.expect_download() as download:
        page.get_by_role("link", name="PDF").click()
    pdf = download.value.path().read_bytes()
    assert pdf.startswith(b"%PDF")
    assert pdf == (tmp_path / "data/runs/1/report.pdf").read_bytes()
    page.get_by_role("link", name="Read the report").click()
    expect(page.locator("#summary")).to_contain_text("Verdict: inconclusive")
    expect(page.locator("#summary")).to_contain_text("5% of")


def test_from_forecast_to_outcome_to_feedback_on_a_phone(page, serve, tmp_path):
    def fits():
        return page.evaluate("document.documentElement.scrollWidth") <= 360

    page.set_viewport_size({"width": 360, "height": 740})
    with serve(tmp_path, token=TOKEN) as client:
        page.goto(str(client.base_url.join("/register")))
        page.get_by_label("Token").fill(TOKEN)
        press(page, "Sign in")
        page.get_by_role("link", name="Add a forecast").click()
        page.get_by_label("The event").fill("Claim <b>17</b> worsens " + "W" * 60)
        page.get_by_label("Due date").fill("2999-12-31")
        page.get_by_label("Your name").fill("Zoë")
        for slip, message in [("130", "0% to 100%"), ("0,3", "as 30% or as 0.3%")]:
            page.get_by_label("Probability, in").fill(slip)
            press(page, "Record the forecast")
            expect(page.get_by_role("alert")).to_contain_text(message)
        for figure in ("30", "80"):
            assert fits()
            page.get_by_label("Probability, in").fill(figure)
            press(page, "Record the forecast")
            expect(page.locator(".story")).to_contain_text(f"Zoë: {figure}%")
        page.get_by_label("It happened").check()
        press(page, "Record the outcome")
        expect(page.locator(".wording")).to_contain_text("Claim <b>17</b>")
        expect(page.get_by_role("button", name="Record the forecast")).to_have_count(0)
        page.get_by_role("link", name="See the feedback").click()
        expect(page.locator(".figures strong").first).to_have_text("4.0%")  # (1 − 0.8)²
        expect(page.get_by_role("row", name="first 1 49.0%")).to_be_visible()
        expect(page.get_by_role("img", name="Share that happened")).to_be_visible()
        assert fits()
