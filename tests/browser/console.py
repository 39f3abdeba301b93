"""What a person does in the console, in headless Chromium. `tests/suite/console.rs` starts the server, and names a story."""

import shutil
import sys
import tarfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

story, address = sys.argv[1:3]
expect.set_options(timeout=20_000)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.get_by_role("region", name=name)).to_be_visible()


def start(page, idea, **fields):
    page.get_by_label("Idea").fill(idea)
    page.get_by_label("Or a team file").set_input_files("team.yaml")
    for label, value in fields.items():
        page.get_by_label(label).fill(value)
    press(page, "Start")


def whole_run(page):
    expect(page.get_by_text("There are no runs yet")).to_be_visible()
    start(page, "autumn", Budget="0.0001", approve="Write")
    expect(page.locator("#standing")).to_contain_text("out of budget")
    page.get_by_label("Budget $").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator(".question")).to_contain_text("**Leaves** fall")
    page.get_by_label("Comment").fill("Colder")
    press(page, "Reject")
    expect(page.locator(".question pre")).to_have_text("**Snow** falls")
    assert page.evaluate("document.activeElement.closest('.head') !== null")
    for _ in range(8):
        if page.evaluate("document.activeElement.textContent") != "Approve":
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".message strong").first).to_have_text("Snow")
    expect(page.locator(".node.busy")).to_contain_text("Judge")
    page.get_by_label("Your answer").fill("Good")
    press(page, "Answer")
    expect(page.locator("#standing")).to_contain_text("finished")

    page.get_by_text("Who observed this?").nth(1).click()
    reasons = ["Observed it", "Clerk", "Addressed, but not named and not watching Write", "Poet, Judge"]
    expect(page.locator("dl > *")).to_have_text(reasons)
    page.get_by_label("Say something").fill("Half a thought")
    open_tab(page, "Timeline")
    expect(page.get_by_label("Say something")).to_have_value("Half a thought")
    expect(page.locator(".pane")).to_contain_text("the barrier waited for Clerk")
    open_tab(page, "Calls")
    page.locator("summary").nth(1).click()
    expect(page.locator(".pane pre")).to_contain_text(["You are Poet", "**Snow** falls"])
    expect(page.locator(".pane pre").first).to_contain_text("and said: Colder")
    open_tab(page, "Spend")
    expect(page.locator("tr").nth(1)).to_contain_text("openai/m")
    open_tab(page, "Files")
    page.get_by_text("Round 2").click()
    expect(page.locator(".added")).to_have_text("+**Snow** falls")
    with page.expect_download() as one:
        press(page, "verse/a #1.html")
    assert Path(one.value.path()).read_text() == "**Snow** falls"
    with page.expect_download() as whole:
        press(page, "Download all")
    with tarfile.open(whole.value.path()) as archive:
        assert archive.getnames() == ["verse/a #1.html"]

    page.get_by_label("From round").fill("3")
    source = page.url
    press(page, "Fork")
    expect(page).not_to_have_url(source)
    expect(page.locator(".message")).to_have_count(4)
    page.get_by_label("Say something").fill("Once more")
    page.get_by_label("To", exact=True).select_option("Judge")
    press(page, "Send")
    expect(page.get_by_label("Your answer")).to_be_visible()
    press(page, "Cancel")
    expect(page.locator("#standing")).to_contain_text("cancelled")
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("a.row .badge")).to_have_text(["cancelled", "finished"])
    page.get_by_role("link", name="Workers").click()
    expect(page.locator(".row", has_text="Serves every role")).to_have_count(1)


def assert_inert(page):
    assert "\u202e" not in page.locator("body").inner_text()
    assert page.evaluate("window.pwned") is None
    active = "main :is(script, img, iframe, [onerror], [onfocus], a:not([href^='#/'], [href^='http']))"
    assert page.locator(active).count() == 0


def hostile_text(page):
    poison = Path("poison.txt").read_text()
    start(page, poison, approve=sys.argv[3])
    page.get_by_text("Edit it yourself").click()
    expect(page.get_by_label("The edited answer")).to_have_value(poison)
    expect(page.locator(".question pre")).to_contain_text(r"\u{202e}")
    assert_inert(page)
    press(page, "Use this")
    expect(page.locator("#detail")).to_contain_text("<script>")
    page.get_by_label("Say something").fill(poison)
    press(page, "Send")
    for tab in ["Timeline", "Calls", "Spend", "Files", "Conversation"]:
        open_tab(page, tab)
        expect(page.locator(".pane")).to_contain_text("<script>")
        for summary in page.locator(".pane summary").all():
            summary.click()
        expect(page.locator(".pane details:not(:has(> :nth-child(2)))")).to_have_count(0)
        assert_inert(page)
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("a.row")).to_contain_text("<script>")
    assert_inert(page)


def hostile_report(page):
    expect(page.locator(".message").nth(1)).to_contain_text("<script>")
    expect(page.locator(".diff")).to_contain_text("<script>")
    assert_inert(page)


def streaming(page):
    start(page, "idea")
    expect(page.locator(".draft p")).to_have_text("<b>Half a")


def world(page):
    open_tab(page, "World")
    expect(page.locator(".scene h2")).to_contain_text(sys.argv[3])
    page.get_by_label("Time", exact=True).press("Home")
    expect(page.locator(".scene h2")).to_contain_text(sys.argv[4])
    expect(page.locator(".sitter, .piece")).to_have_count(int(sys.argv[5]))
    expect(page.locator(".sitter.out")).to_have_count(0)


def dropped_connection(page):
    expect(page.locator(".message")).to_have_count(2)
    page.route("**/views/**", lambda route: route.abort())
    expect(page.get_by_role("status").first).to_contain_text("does not answer")
    page.get_by_label("Budget $").or_(page.get_by_label("Last round")).fill("1000")
    press(page, "Resume")
    page.unroute("**/views/**")
    expect(page.locator("#standing")).to_contain_text("1,000 rounds")
    for start in range(0, 1000, 50):
        part = page.locator(f"[data-from='{start}']")
        part.scroll_into_view_if_needed()
        expect(part.locator(".prose")).to_have_text([str(number) for number in range(start, start + 50)])
    assert page.locator(".message").count() < 400
    errors[:] = [error for error in errors if "ERR_FAILED" not in error]


with sync_playwright() as playwright:
    tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    tab.set_default_timeout(20_000)
    errors = []
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.on("request", lambda request: "elsewhere" in request.url and errors.append(request.url))
    tab.goto(address)
    try:
        globals()[story](tab)
    finally:
        print(errors, tab.locator("body").inner_text()[:1500], file=sys.stderr)
    assert not errors
