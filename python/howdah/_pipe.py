"""Passes records through a command, as lines."""

import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, Any

from ._native import to_json
from ._rare import line


def _feed(records: Iterator[Any], stdin: IO[bytes], failures: list[BaseException]) -> None:
    try:
        for record in records:
            text = (to_json(record) if isinstance(record, dict) else line(record)) + b"\n"
            try:
                stdin.write(text)
            except BrokenPipeError:
                return  # It has read enough, as `head` does. Its status tells whether that is right.
    except BaseException as failure:
        failures.append(failure)
    finally:
        with suppress(BrokenPipeError):
            stdin.close()


def piped(records: Iterator[Any], command: str | Sequence[str]) -> Iterator[str]:
    child = subprocess.Popen(
        command, shell=isinstance(command, str), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    failures: list[BaseException] = []
    feeder = threading.Thread(target=_feed, args=(records, child.stdin, failures), daemon=True)
    feeder.start()
    try:
        for printed in child.stdout or ():
            yield printed.removesuffix(b"\n").decode()
        child.wait()
    finally:
        child.kill()
        if child.stdout:
            child.stdout.close()
        feeder.join()
        child.wait()
    if failures:
        raise failures[0]
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
