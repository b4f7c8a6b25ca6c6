"""Uses a tracker's pages in Chromium while things move or break: live_pages.py HOWDAH ADDRESS URL.

The browser reaches the tracker through a proxy with a path prefix, which can be slow or hang. The tracker runs
one job at a time. With HOWDAH_TEST_SCREENSHOTS set to a folder, it leaves a picture of each page there.
"""

import json
import os
import shlex
import shutil
import ssl
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

HOWDAH, ADDRESS, URL = sys.argv[1:]
MARKUP = "</script><img src=x onerror=alert(1)>"


class Proxy(BaseHTTPRequestHandler):
    delay = 0.0
    is_up = threading.Event()

    def do_GET(self) -> None:
        self.is_up.wait()
        time.sleep(self.delay)
        if not self.path.startswith("/team/howdah/"):
            return self.send_error(404)
        headers = {"Authorization": self.headers.get("Authorization", "")}
        request = urllib.request.Request(
            URL + self.path.removeprefix("/team/howdah"), None, headers, method=self.command
        )
        try:
            answer = urllib.request.urlopen(request, context=ssl.create_default_context(cafile="own.pem"))
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.read())

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


def howdah(line: str) -> str:
    words = [HOWDAH, *shlex.split(line), "-jt", ADDRESS]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def photograph(page: Page, name: str) -> None:
    """Each picture is also taken at a phone's width, where nothing may stick out."""
    for width, suffix in (360, "-phone"), (1100, ""):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
        if folder := os.environ.get("HOWDAH_TEST_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}{suffix}.png", full_page=True)


def after_refreshes(page: Page) -> None:
    for _ in range(3):
        page.wait_for_event(
            "response", lambda response: response.url.split("?")[0].endswith(("/events", "/jobs"))
        )


def a_running_job_shows_its_straggler(page: Page, site: str) -> None:
    Path("days").mkdir()
    for day in range(14):
        Path(f"days/{day:02}").write_text("a line\n")
    Path("hold.sh").write_text(
        "cat >/dev/null; case $mapreduce_map_input_file in */03)\n"
        "for n in $(seq 100000); do echo tick $n >&2; sleep 0.2; done;; esac\n"
    )
    job = howdah("streaming -background -input days -output held -mapper \"sh hold.sh 'a b'\" -file hold.sh")
    waiting = howdah("streaming -background -input days -output never -mapper cat")
    page.goto(f"{site}#/jobs/{job}")
    expect(page.locator("h1")).to_contain_text("streaming hold.sh → held")
    expect(page.locator(".phases")).to_contain_text("13 of 14 done, 1 running")
    expect(page.locator(".running tbody tr")).to_contain_text("days/03")
    expect(page.locator(".running tbody tr")).to_contain_text("tick")
    expect(page.locator(".block.live")).to_have_count(1)
    photograph(page, "running")

    page.locator("dl code").select_text()
    page.mouse.wheel(0, 60)
    after_refreshes(page)
    assert page.evaluate("[getSelection().toString().endsWith('/held'), scrollY]") == [True, 60]

    page.locator(".running a").focus()
    after_refreshes(page)
    page.keyboard.press("Enter")
    expect(page.locator(".attempt")).to_contain_text("days/03")
    last = int(page.locator("pre.live").inner_text().split()[-1])
    expect(page.locator("pre.live")).to_contain_text(f"tick {last + 5}\n")
    page.get_by_label("Search the logs").fill("TICK 2")
    expect(page.locator("pre.live")).not_to_contain_text("tick 1")
    photograph(page, "log")
    page.get_by_role("link", name="Configuration").click()
    expect(page.locator(".conf tr", has_text="stream.map.streamprocessor")).to_contain_text(
        "sh hold.sh 'a b'"
    )

    page.goto(f"{site}#/")
    page.get_by_role("link", name=job).focus()
    after_refreshes(page)
    expect(page.get_by_role("link", name=job)).to_be_focused()
    photograph(page, "list")
    for killed, place, words in (waiting, ".empty", "never started"), (job, ".notable", "map 3"):
        page.goto(f"{site}#/jobs/{killed}")
        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Kill job").click()
        expect(page.locator(place)).to_contain_text(words)
    expect(page.locator(".notable")).to_contain_text("still running when the job was killed")


def the_replay_command_runs_as_it_is(page: Page, site: str) -> None:
    Path("fail").write_text("#!/bin/sh\necho again-and-$((6*7)) >&2; exit 3\n")
    Path("fail").chmod(0o755)
    job = howdah(
        "streaming -background -input in -output failed -mapper ./fail"
    )
    page.goto(f"{site}#/jobs/{job}")
    command = page.locator(".replay").inner_text().replace("howdah", HOWDAH, 1)
    assert (
        "again-and-42"
        in subprocess.run(command, shell=True, capture_output=True, text=True, check=False).stderr
    )


def a_flow_is_drawn_as_its_graph(page: Page, site: str) -> None:
    steps = "[steps.clean]\ninput = 'in'\nsort-by = 1\n[steps.count]\ninput = '@clean'\nreduce = 'wc -l'\n"
    report = "[steps.report]\ninput = ['@clean', '@count']\nreduce = '{}'\noutput = 'report'\n"
    Path("flow.toml").write_text(steps + report.format("cat"))
    howdah("flow flow.toml")
    Path("flow.toml").write_text(steps + report.format("sleep 4; cat"))
    page.goto(f"{site}#/jobs/{howdah('flow flow.toml --background')}")
    expect(page.get_by_role("link", name="clean: reused")).to_be_visible()
    expect(page.locator(".graph path")).to_have_count(3)
    photograph(page, "flow")
    page.get_by_role("link", name="report: done").click()
    expect(page.locator(".step .shares")).to_contain_text("your code")


def a_saved_page_needs_no_server(page: Page) -> None:
    Path("hot").write_text("".join(f"{MARKUP if n % 2 else n}\t{n}\n" for n in range(4000)))
    reducer = shlex.quote("sh -c 'if grep -q script; then sleep 2; fi; cat'")
    howdah(
        f"streaming -input hot -output skewed -mapper cat -reducer {reducer} -numReduceTasks 4 -D howdah.threads=4"
    )
    howdah("job -profile last --html page.html")
    page.context.set_offline(True)
    page.goto(Path("page.html").absolute().as_uri())
    expect(page.locator(".timeline .block")).to_have_count(5)
    expect(page.locator(".advice")).to_contain_text(MARKUP)
    photograph(page, "saved")
    page.get_by_role("link", name="Profile").click()
    expect(page.locator(".keys")).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)
    photograph(page, "profile")
    page.context.set_offline(False)


def show_many_tasks(page: Page, site: str, count: int, slow: range) -> None:
    """The tracker's answer for a small job is multiplied, as so many tasks would take minutes."""
    job = howdah(f"streaming -background -input in -output tasks{count} -mapper cat")
    model: dict[str, object] = {"state": "SUCCEEDED", "message": None, "cause": None, "input": []}
    events = [
        {
            **model,
            "attempt": f"attempt{job[3:]}_m_{n:06}_0",
            "started": n * 10,
            "finished": n * 10 + (9000 if n in slow else 150),
        }
        for n in range(count)
    ]
    page.route(
        "**/events?first=*",
        lambda route: route.fulfill(body=json.dumps(events[int(route.request.url.split("=")[-1]) :])),
    )
    page.goto(f"{site}#/jobs/{job}")


def a_job_of_100_000_tasks_can_be_read(page: Page, site: str) -> None:
    show_many_tasks(page, site, 100_000, slow=range(0, 100_000, 4000))
    expect(page.locator(".timeline h3").first).to_contain_text("of 100,000 are drawn")
    expect(page.locator(".notable tbody tr:visible")).to_have_count(10)
    page.get_by_text("Show 15 more").press("Enter")
    expect(page.locator(".notable tbody tr:visible")).to_have_count(25)
    photograph(page, "large")
    page.unroute("**/events?first=*")


def what_is_just_past_a_limit_is_cut_and_named(page: Page, site: str) -> None:
    show_many_tasks(page, site, 4001, slow=range(1001))
    expect(page.locator(".timeline h3").first).to_contain_text("of 4,001 are drawn")
    expect(page.locator(".timeline .block.slow")).to_have_count(1001)
    expect(page.get_by_text("Show 990 more of 1,001")).to_be_attached()
    logs = [{"attempt": f"attempt_1_0001_m_{n:06}_0", "text": f"log {n}."} for n in range(201)]
    page.route("**/logs", lambda route: route.fulfill(json=logs))
    page.locator(".tabs a", has_text="Logs").click()
    expect(page.get_by_text("the first 200 of 201 logs")).to_be_attached()
    page.get_by_label("Search the logs").fill("log 200.")
    expect(page.locator("details pre")).to_have_text(["log 200."])
    page.unroute("**/logs")
    page.unroute("**/events?first=*")


def the_list_bears_a_bad_link(page: Page, site: str) -> None:
    for number in range(50):
        howdah(f"streaming -background -input in -output filler{number} -mapper cat")
    page.goto(f"{site}#/")
    page.get_by_role("link", name="Older").click()
    expect(page.get_by_role("link", name="Newest")).to_be_attached()
    assert page.evaluate("scrollY") == 0

    Proxy.delay = 1
    page.get_by_label("Search", exact=True).fill("HELD ")
    page.locator(".tabs a", has_text="Killed").click()
    page.get_by_label("queue", exact=True).select_option("default")
    expect(page.locator(".jobs tbody tr")).to_have_count(1)
    assert all(part in page.url for part in ("text=HELD", "state=KILLED", "queue=default")), page.url
    expect(page.locator(".tabs a", has_text="All").locator(".count")).to_have_text("1")
    Proxy.delay = 0

    page.goto(f"{site}#/")
    page.get_by_role("link", name="Older").scroll_into_view_if_needed()
    Proxy.is_up.clear()
    expect(page.get_by_role("alert")).to_be_in_viewport(timeout=20_000)
    Proxy.is_up.set()
    expect(page.get_by_role("alert")).to_be_hidden()

    other = page.context.new_page()
    other.goto(site)
    other.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Your token")).to_be_visible()


def main() -> None:
    proxy = ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
    Proxy.is_up.set()
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    site = f"http://127.0.0.1:{proxy.server_port}/team/howdah/"
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )
        context = browser.new_context(
            viewport={"width": 1100, "height": 700}, locale="en-GB", ignore_https_errors=True
        )
        context.set_default_timeout(60_000)
        page, errors = context.new_page(), list[str]()
        page.on("pageerror", lambda error: errors.append(str(error)))
        # First straight to the tracker, over TLS.
        for address in URL, site:
            page.goto(address)
            page.get_by_label("Your token").fill(os.environ["HOWDAH_TOKEN"])
            page.keyboard.press("Enter")
            expect(page.get_by_text("No jobs yet")).to_be_visible()
        a_running_job_shows_its_straggler(page, site)
        the_replay_command_runs_as_it_is(page, site)
        a_flow_is_drawn_as_its_graph(page, site)
        a_saved_page_needs_no_server(page)
        a_job_of_100_000_tasks_can_be_read(page, site)
        what_is_just_past_a_limit_is_cut_and_named(page, site)
        the_list_bears_a_bad_link(page, site)
        assert not errors, errors
    print("passed")


main()
