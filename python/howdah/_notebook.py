"""Shows a job's progress in a notebook, whose streams are no terminal."""

import html
import sys
import time
from typing import Any

# A job that is over sooner shows nothing.
_QUIET_SECONDS = 0.5


def is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def _row(step: dict[str, Any]) -> tuple[str, float, str]:
    maps, reduces = step["progress"]
    if step["state"] != "running":
        return step["name"], float(step["state"] in ("done", "reused")), step["state"]
    waiting = f", waiting for {step['held_up_by']}" if step["held_up_by"] else ""
    return step["name"], (maps + reduces) / 2, f"map {maps:.0%}, reduce {reduces:.0%}{waiting}"


class Progress:
    def __init__(self) -> None:
        self.start = time.monotonic()
        self.handle: Any = None

    def show(self, steps: list[dict[str, Any]]) -> None:
        if time.monotonic() - self.start < _QUIET_SECONDS:
            return
        rows = [_row(step) for step in steps if step["state"] != "not needed"]
        bars = (
            f'{html.escape(name)} <progress value="{share}"></progress> {html.escape(words)}'
            for name, share, words in rows
        )
        shown = {
            "text/plain": "\n".join(f"{name}: {words}" for name, _, words in rows),
            "text/html": "<br>".join(bars),
        }
        if self.handle:
            self.handle.update(shown, raw=True)
        else:
            self.handle = sys.modules["IPython.display"].display(shown, raw=True, display_id=True)

    def close(self) -> None:
        if self.handle:
            self.handle.update({"text/plain": "", "text/html": ""}, raw=True)
            self.handle = None
