"""Where jobs run, and under which settings."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from operator import index
from typing import NamedTuple


class Settings(NamedTuple):
    runner: str | None
    conf: Mapping[str, str]


_current = Settings(None, {})


class _Restoring(AbstractContextManager[None]):
    def __init__(self, before: Settings) -> None:
        self.before = before

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        global _current
        _current = self.before

    def __repr__(self) -> str:
        return f"<howdah runs jobs on: {_current.runner or 'the usual runner'}>"


def current() -> Settings:
    return _current


def text_of(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def configure(
    runner: str | None = None, conf: Mapping[str, object] | None = None, *, parts: int | None = None
) -> AbstractContextManager[None]:
    """Sets how later actions run. In a `with` statement, the settings last until the block ends.

    `runner` is "local", "kubernetes", "slurm", "yarn", or a tracker's "host:port". `conf` holds keys as for
    `-D`, such as {"howdah.memory": "2g"}. They add to those of earlier calls, and None takes one away.
    `parts` is the number of reducers of each grouping, join or sort, and so of the files that one writes.
    """
    global _current
    before = _current
    merged = {**before.conf, **(conf or {})}
    if parts is not None:
        if index(parts) < 1:
            raise ValueError("parts must be at least 1")
        merged["mapreduce.job.reduces"] = index(parts)
    kept = {key: text_of(value) for key, value in merged.items() if value is not None}
    _current = Settings(runner or before.runner, kept)
    return _Restoring(before)
