"""How soon the console shows a large run, and how evenly it scrolls. Run it with `target/tools/test-python`."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright  # type: ignore[import-not-found, unused-ignore]

BINARY = sys.argv[1] if len(sys.argv) > 1 else "target/release/callboard"
SCROLL = """async () => {
    const [pane, gaps] = [document.querySelector(".pane"), []];
    pane.scrollTop = pane.scrollHeight / 2;
    await new Promise((resolve) => setTimeout(resolve, 500));
    for (let last = await new Promise(requestAnimationFrame); gaps.length < 300; pane.scrollTop += 60) {
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps;
}"""


def role(name: str, watch: list[str], action: str) -> object:
    return {"name": name, "watch": watch, "actions": [{"name": action, "reply": "**{{ round }}** " + "word " * 38}]}


def measure(browser: Browser, label: str, roles: list[object], rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        team, out, environment = Path(folder, "team.json"), f"{folder}/out", {"CALLBOARD_HOME": folder}
        team.write_text(json.dumps({"roles": roles, "rounds": rounds}))
        command = [BINARY, "run", "idea", "--team", str(team), "--out", out, "--json"]
        subprocess.run(command, env=environment, check=True, capture_output=True)
        firsts, gaps = [], []
        for _ in range(3):
            with subprocess.Popen([BINARY, "view", out], env=environment, stdout=subprocess.PIPE, text=True) as view:
                assert view.stdout
                address, page = view.stdout.readline(), browser.new_page()
                began = time.monotonic()
                page.goto(address)
                page.wait_for_function("() => document.querySelector('.message') && document.querySelector('.node')")
                firsts.append(time.monotonic() - began)
                gaps += page.evaluate(SCROLL)
                page.close()
                view.terminate()
    late = sum(gap > 25 for gap in gaps)
    print(f"{label}: first screen in {statistics.median(firsts):.2f} s; {late} of {len(gaps)} frames late")


with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    measure(
        chromium,
        "100,000 messages",
        [role("A", ["UserRequirement", "Pong"], "Ping"), role("B", ["Ping"], "Pong")],
        100_000,
    )
    crowd = [role(f"Worker {number}", ["Lead"], "Work") for number in range(1_000)]
    measure(chromium, "1,000 roles", [role("Lead", ["UserRequirement", "Work"], "Lead"), *crowd], 10)
