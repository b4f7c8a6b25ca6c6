"""Follows a job on a tracker's cluster in Chromium: cluster_page.py HOWDAH ADDRESS URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

HOWDAH, ADDRESS, URL = sys.argv[1:]
MAPPER = f"echo on-node-$SLURMD_NODENAME >&2; until [ -e {Path('gate').absolute()} ]; do sleep 0.1; done; cat"


def main() -> None:
    options = ["-jt", ADDRESS, "-background", "-input", "in", "-output", "out", "-mapper", f"sh -c '{MAPPER}'"]
    job = subprocess.check_output([HOWDAH, "streaming", *options], text=True).strip()
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        ).new_page()
        page.set_default_timeout(120_000)
        page.goto(f"{URL}/#/jobs/{job}")
        page.get_by_label("Your token").fill(os.environ["HOWDAH_TOKEN"])
        page.keyboard.press("Enter")
        expect(page.locator(".running")).to_contain_text("on-node-")
        Path("gate").touch()
        expect(page.locator("h1 .badge")).to_have_text("Succeeded")
        page.get_by_role("link", name="Profile").click()
        for phase in "queue", "your code":
            expect(page.locator(".shares")).to_contain_text(phase)
    print("passed")


main()
