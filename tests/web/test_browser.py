"""As a user, in real Chromium, on a desk and on a phone."""

import base64
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import cdrtest

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="browser test: there is no chromium on PATH")
TOKEN = "correct-horse-battery"
A_RUN = 180_000
DROP = """(zone, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) {
        const bytes = Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
        dataTransfer.items.add(new File([bytes], name));
    }
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(params=[1280, 390])
def page(browser, request):
    page, faults = browser.new_page(viewport={"width": request.param, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.close()
    assert not faults


def shows(page, *texts):
    """The page says all this, and fits the screen."""
    for text in texts:
        expect(page.locator("main")).to_contain_text(text, timeout=30_000)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).first.click()


def field(page, label):
    """The field with this label, once its section is open."""
    found = page.locator(
        f"label:has(> span:text-is('{label}')) > :is(input, select, textarea)"
    ).last
    for section in found.locator("xpath=ancestor::details[not(@open)]").element_handles():
        section.query_selector("summary").click()
    return found


def enter(page, label, text):
    field(page, label).fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def drop(page, *files):
    sent = [(file.name, base64.b64encode(file.read_bytes()).decode()) for file in files]
    with page.expect_navigation():
        page.locator(".drop").evaluate(DROP, sent)


def test_an_own_model_goes_from_dropped_files_to_a_verdict(page, client, tmp_path, triangles):
    page.goto(str(client.base_url))
    drop(page, triangles / "own_model/percentiles.csv")
    shows(page, "nothing to judge a forecast by")
    drop(page, triangles / "own_model/experience.csv")
    expect(page.get_by_label("experience.csv holds")).to_have_value("experience.csv=outcomes")
    shows(page, "Your own model", "This tests 4 lines")
    page.get_by_role("button", name="Run the back-test").dblclick()
    page_one = page.frame_locator("iframe")
    expect(page_one.locator("svg, img").first).to_be_visible(timeout=A_RUN)
    expect(page_one.locator("body")).to_contain_text("Motor")
    shows(page, "Every line and year")
    with page.expect_download() as download:
        page.get_by_role("link", name="PDF").click()
    assert download.value.path().read_bytes() == (tmp_path / "data/runs/1/report.pdf").read_bytes()
    follow(page, "Runs")
    expect(page.locator(".list li")).to_have_count(1)
    shows(page, "Your own model", "verdict: fail")


def test_from_an_unclear_file_to_accident_years_and_next_year(page, client, tmp_path, triangles):
    cells = cdrtest.load(triangles / "long.csv").to_frame()
    file = tmp_path / "motor.csv"
    cells.pivot_table("paid", "origin", cells["valuation"] - cells["origin"] + 1).to_csv(file)
    page.goto(str(client.base_url))
    drop(page, file)
    field(page, "Thresholds").fill("7,5")
    field(page, "Finding").fill("The data came late")
    with page.expect_navigation():
        page.get_by_role("alert").get_by_role("button", name="paid").first.click()
    shows(page, f"{cells['paid'].max():,.0f}", "too few to show")
    page.get_by_label("Test on paid").uncheck()
    press(page, "Run the back-test")
    shows(page, "Bases: tick at least one")
    page.get_by_label("Test on paid").check()
    field(page, "As at").fill("2022")  # and not read again
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the config").click()
    assert 'as_at = "2022"' in download.value.path().read_text(encoding="utf-8")
    enter(page, "Tail", "1,02")
    expect(page.locator(".heat")).to_be_visible(timeout=A_RUN)
    config = client.get("/api/runs/1/files/manifest.json").json()["config"]
    assert (config["thresholds"], config["method"]["tail"]) == ([0.075], 1.02)
    assert config["report"]["findings"][0]["finding"] == "The data came late"
    expect(page.locator(".heat thead a")).to_have_text(["2021", "2022"])
    follow(page, "2022")
    shows(page, "The CDR by accident year", "2017")
    follow(page, "Back to run 1")
    follow(page, "Start next year from this run")
    drop(page, file)
    shows(page, "The options are those of run 1", "left out: As at", "to valuation 2023")
    expect(field(page, "Tail")).to_have_value("1.02")


@pytest.mark.usefixtures("stalled")
def test_blocks_are_ticked_and_labelled_and_a_run_is_cancelled(page, client, tmp_path, triangles):
    cells = cdrtest.load(triangles / "long.csv").to_frame()
    age = cells["valuation"] - cells["origin"] + 1
    grids = [cells.pivot_table(measure, "origin", age) for measure in ("paid", "incurred")]
    titled = zip(("Paid", "Table B", "Table C"), (*grids, grids[0] * 3 + 7), strict=True)
    file = tmp_path / "book.csv"
    file.write_text("\n".join(f"{title}\n{grid.to_csv()}" for title, grid in titled), "utf-8")
    page.goto(str(client.base_url))
    drop(page, file)
    shows(page, "Blocks of cells", "Table B", "Table C")
    block = page.get_by_role("group").and_(page.locator("fieldset")).filter(has_text="Table B")
    block.get_by_label("It holds").fill("incurred")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    shows(page, "1 triangle of paid, incurred")
    expect(page.get_by_label("Test on incurred")).to_be_checked()
    press(page, "Run the back-test")
    press(page, "Cancel the run")
    shows(page, "This run was cancelled")
    press(page, "Delete this run")
    follow(page, "Uploaded files")
    press(page, "Delete")
    shows(page, "There are none")


def test_from_forecast_to_settled_claim_to_feedback(page, serve, tmp_path):
    with serve(tmp_path, token=TOKEN) as client:
        common = {"forecaster": "Bob", "due": "2999-12-31"}
        past = [common | {"wording": f"Appeal {k} fails", "probability": 0.9} for k in range(8)]
        higher = common | {"wording": "It worsens", "claim": 17, "amount": 2e5, "probability": 0.1}
        outcomes = [{"event": k + 1, "outcome": k < 2} for k in range(8)]
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        client.post("/api/register/forecasts", json=[*past, higher]).raise_for_status()
        client.post("/api/register/outcomes", json=outcomes).raise_for_status()

        page.goto(str(client.base_url.join("/register/feedback?forecaster=bob")))
        enter(page, "Token", TOKEN)
        shows(page, "When you said about 90%, it happened 1 time in 4", "Go lower", "Appeal 2")
        expect(page.get_by_role("heading", name="Bob")).to_be_visible()
        follow(page, "Add")
        typed = {"The event": "Claim <b>17</b> worsens " + "W" * 60, "Due date": "2999-12-31"}
        typed |= {"Group": "Motor", "Claim": "17.0", "Amount": "100 000,5", "Your name": "Zoë"}
        for label, text in (typed | {"Cues": "litigated=yes"}).items():
            field(page, label).fill(text)
        for figure, text in [("0,3", "as 30% or as 0.3%"), ("30", "Zoë: 30%"), ("80", "Zoë: 80%")]:
            enter(page, "Probability, in per cent", figure)
            shows(page, text)
        expect(page.locator(".story li").last).to_contain_text("litigated: yes")
        page.get_by_role("radio", name="Void").check()
        press(page, "Record the outcome")
        shows(page, "give the reason", "Claim <b>17</b>")
        expect(page.get_by_role("radio", name="Void")).to_be_checked()
        follow(page, "Events")
        enter(page, "Find", "ZOË")
        expect(page.locator(".list li")).to_have_count(1)
        follow(page, "Claims")
        shows(page, "Open claims: 1")
        page.get_by_label("Claim 17 deteriorated by").fill("150,000")
        press(page, "Settle")
        shows(
            page, "Claim 17 is settled at 150,000", "Settled claims: 1", "Expected against actual"
        )
        press(page, "Sign out")
        page.goto(str(client.base_url.join("/register")))
        shows(page, "Sign in")
