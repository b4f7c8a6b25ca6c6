"""Runs an order in the `howdah` command. Each action has a process of its own, so none can spoil the next."""

import codecs
import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from typing import IO, Any, TextIO

from . import _link
from ._errors import JobError, raise_failure
from ._link import Closed, Link
from ._notebook import Progress, is_notebook
from ._order import Order
from ._shared import totals

Report = list[dict[str, Any]]


def _command() -> str:
    """Every way to install a wheel puts its commands into a `bin` above its packages."""
    folder = os.path.dirname(os.path.abspath(__file__))
    while folder != (folder := os.path.dirname(folder)):
        if os.path.isfile(command := os.path.join(folder, "bin", "howdah")):
            return command
    raise JobError(
        f"the command howdah is not installed beside {os.path.dirname(__file__)}; install Howdah again"
    )


def _relay(pipe: IO[bytes], stream: TextIO) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with pipe:
        while chunk := os.read(pipe.fileno(), 1 << 16):
            # The engine must not be held up by a stream that has been closed.
            with suppress(ValueError, OSError, AttributeError):
                stream.write(decoder.decode(chunk))
                stream.flush()


@contextmanager
def _started() -> Iterator[Link]:
    if "HOWDAH_PYTHON_WORKER" in os.environ:
        raise JobError(
            "a function of a job cannot run a job itself. Does a module that it imports run one at its top level?"
        )
    streams = (sys.stdout, sys.__stdout__), (sys.stderr, sys.__stderr__)
    for stream, _ in streams:
        with suppress(ValueError, OSError, AttributeError):
            stream.flush()
    # A notebook, for one, has streams of its own.
    stdout, stderr = (None if stream is first else subprocess.PIPE for stream, first in streams)
    near, far = socket.socketpair()
    with far:
        far.setblocking(True)
        # In a session of its own, it hears of Ctrl-C only from here.
        engine = subprocess.Popen(
            [_command(), "for-python"],
            stdin=far.fileno(),
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    link = Link(near)
    pipes = zip((engine.stdout, engine.stderr), (sys.stdout, sys.stderr))
    relays = [threading.Thread(target=_relay, args=own, daemon=True) for own in pipes if own[0]]
    try:
        for relay in relays:
            relay.start()
        yield link
    except Closed:
        raise JobError(f"the engine ended with status {engine.wait()} before it had answered") from None
    finally:
        # It then stops its jobs and cleans up. A second Ctrl-C leaves it to do that alone.
        link.close()
        engine.wait()
        for relay in relays:
            relay.join(1)


def packs_of(order: Order) -> Generator[bytes, None, Report]:
    """Runs the order, and gives its records. It returns what became of each step."""
    with _started() as link, closing(Progress()) as progress:
        # If the engine refuses the order, its reason is there to be read.
        with suppress(Closed):
            link.send_json(_link.ORDER, {**order.plan, "wants_progress": is_notebook()})
            while order.cargo:
                link.send(_link.CARGO, order.cargo.pop(next(iter(order.cargo))))
        while (message := link.receive())[0] == _link.PROGRESS:
            progress.show(json.loads(message[1]))
        progress.close()
        while message[0] == _link.RECORDS:
            yield message[1]
            message = link.receive()
    if message[0] != _link.DONE:
        raise_failure(message[1])
    answer = json.loads(message[1])
    for name, total in answer["counters"]:
        totals[name] += total
    return list(answer["steps"])


def report_of(order: Order) -> Report:
    """Runs an order that gives no records."""
    try:
        next(packs_of(order))
    except StopIteration as end:
        return list(end.value)
    raise JobError("the engine sent records that were not asked for")
