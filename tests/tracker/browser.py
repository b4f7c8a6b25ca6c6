"""Uses a tracker's pages in Chromium: browser.py HOWDAH ADDRESS URL.

With HOWDAH_TEST_SCREENSHOTS set to a folder, it leaves a picture of each page there.
"""

import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

HOWDAH, ADDRESS, URL = sys.argv[1:]
MARKUP = "<img src=x onerror=alert(1)>"


def howdah(*words: str) -> str:
    return subprocess.run([HOWDAH, *words], check=False, capture_output=True, text=True).stdout.strip()


def streaming(name: str, output: str, script: str, *options: str, source: str = "in") -> str:
    mapper = Path(f"{output}.sh")
    mapper.write_text(f"#!/bin/sh\n{script}\n")
    mapper.chmod(0o755)
    return howdah(
        *("streaming", "-jt", ADDRESS, "-D", f"mapreduce.job.name={name}", "-background"),
        *("-input", source, "-output", output, "-mapper", f"./{mapper}", *options),
    )


def photograph(page: Page, name: str) -> None:
    if folder := os.environ.get("HOWDAH_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


def sign_in(page: Page) -> None:
    page.goto(URL)
    page.get_by_label("Your token").fill("wrong")
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator(".reason")).to_contain_text("not one of this tracker's")
    page.get_by_label("Your token").fill(os.environ["HOWDAH_TOKEN"])
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("No jobs yet")).to_be_visible()


def a_straggler_stands_out(page: Page) -> None:
    Path("logs").mkdir()
    for day in range(10):
        Path(f"logs/{day}").write_text("".join(f"page-{n}\n" for n in range(50)))
    # The slow task waits for the others, so that it stands out however loaded the machine is.
    script = """case $mapreduce_map_input_file in
        */6) echo "reporter:status:waiting for a slow disk" >&2
             until [ "$(cat ended | wc -l)" = 9 ]; do sleep 0.1; done; sleep 1 ;;
        *) sleep 0.3; echo >> ended ;;
        esac; cat"""
    job = streaming(
        *("Visits by page", "visits", script, "-reducer", "uniq -c", "-numReduceTasks", "2"),
        *("-D", "howdah.threads=3", "-D", "howdah.rpc.as-user=analytics"),
        *("-D", "mapreduce.job.queuename=reports"),
        source="logs",
    )
    page.get_by_role("link", name=job).click()
    expect(page.locator("h1 .badge")).to_have_text("Succeeded")
    expect(page.locator(".timeline .block")).to_have_count(12)
    expect(page.locator("dl")).to_contain_text("Waited")
    expect(page.locator(".notable tr", has_text="slow disk")).to_contain_text("× the median")
    photograph(page, "timeline")
    page.get_by_role("link", name="Configuration").click()
    expect(page.locator(".conf tr", has_text="mapreduce.job.reduces")).to_contain_text("-numReduceTasks")
    photograph(page, "configuration")


def what_users_wrote_stays_text(page: Page) -> None:
    script = f"echo 'reporter:counter:{MARKUP},{MARKUP},1' >&2; echo '{MARKUP}' >&2; cat"
    job = streaming(MARKUP, "marked", script)
    for view, place in [("counters", ".figures td"), ("logs", "details pre"), ("conf", ".conf td")]:
        page.goto(f"{URL}/#/jobs/{job}/{view}")
        expect(page.locator("h1")).to_contain_text(MARKUP)
        expect(page.locator(place, has_text=MARKUP).first).to_be_visible()
        expect(page.locator("main img")).to_have_count(0)
        photograph(page, f"marked-{view}")


def a_failure_is_explained(page: Page) -> None:
    job = streaming("Parse orders", "parsed", "echo 'KeyError: price' >&2; exit 3")
    page.goto(f"{URL}/#/jobs/{job}")
    expect(page.locator(".failure pre")).to_contain_text("KeyError: price")
    photograph(page, "failure")


def another_site_cannot_kill(page: Page, job: str) -> None:
    site = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="logs"))
    threading.Thread(target=site.serve_forever, daemon=True).start()
    other, kill = page.context.new_page(), f"{URL}/api/jobs/{job}/kill"
    other.goto(f"http://127.0.0.1:{site.server_port}/")
    with other.expect_navigation(url=kill) as answer:
        other.evaluate(
            "action => document.body.appendChild(Object.assign("
            "document.createElement('form'), {action, method: 'post'})).submit()",
            kill,
        )
    assert answer.value.status == 401
    other.close()
    site.shutdown()


def filters_and_kill(page: Page) -> None:
    job = streaming("Rebuild the index", "index", "exec ./gated index")
    page.goto(f"{URL}/#/")
    rows = page.locator(".jobs tbody tr")
    expect(rows).to_have_count(4)
    photograph(page, "jobs")
    for label, value in [("queue", "reports"), ("user", "analytics")]:
        page.get_by_label(label, exact=True).select_option(value)
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text("Visits by page")
        page.goto(f"{URL}/#/")
        expect(rows).to_have_count(4)
    another_site_cannot_kill(page, job)
    page.locator(".tabs a", has_text="Running").click()
    expect(rows).to_have_count(1)
    page.get_by_role("link", name=job).click()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Kill job").click()
    expect(page.locator("h1 .badge")).to_have_text("Killed")


def the_local_history_is_shown(page: Page) -> None:
    howdah("run", "wordcount", "in", "near")
    page.get_by_role("link", name="Local history").click()
    page.get_by_role("link", name="job_local").click()
    expect(page.locator(".timeline .block")).to_have_count(2)


def main() -> None:
    howdah("tracker", "user", "add", "analytics")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "chromium is not on the path"
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        context = browser.new_context(viewport={"width": 1100, "height": 700}, locale="en-GB")
        context.set_default_timeout(120_000)
        page = context.new_page()
        requests: list[str] = []
        errors: list[str] = []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(str(error)))
        sign_in(page)
        a_straggler_stands_out(page)
        what_users_wrote_stays_text(page)
        a_failure_is_explained(page)
        filters_and_kill(page)
        the_local_history_is_shown(page)
        assert not errors, errors
        assert all(url.startswith(f"{URL}/") for url in requests), requests
    print("passed")


main()
