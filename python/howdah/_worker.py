"""The process that runs the user's functions, for one task after another."""

import faulthandler
import gc
import importlib
import io
import json
import linecache
import logging
import os
import pickle
import reprlib
import socket
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from . import _link, _rare, _stages
from ._graph import Stage
from ._link import Closed, Link
from ._native import Room, Sink, position, take_culprit
from ._shared import totals
from ._stages import File

_PACKAGE = os.path.dirname(__file__) + os.sep
_LONGEST_RECORD = 500
# Another attempt would meet these again. Other failures of the system, such as those of a network, may heal.
_LASTING = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)
# No function may name them, and `_rare` holds no class alive.
_classes_of_items: list[type] = []


def _load(order: dict[str, Any]) -> dict[str, list[Stage]]:
    """Makes this process like the user's, and gives the stages of each step."""
    with open(order["code_file"], "rb") as file:
        around = pickle.load(file)
        shipped = [order["modules"]] if order["modules"] else []
        # Where the client's folders are to be seen, a module is best found in its place, beside its data.
        front = (
            [*around.own_path, *shipped]
            if order["home"]
            else [*shipped, order["work_folder"], *around.own_path]
        )
        sys.path[:] = dict.fromkeys([*front, *sys.path, *around.other_path])
        sys.argv = around.arguments
        linecache.cache.update({name: (0, None, lines, name) for name, lines in around.lines.items()})
        if around.log:
            logging.basicConfig(level=around.log[0], format=around.log[1] or logging.BASIC_FORMAT)
        reader = pickle.Unpickler(file)
        stages, _classes_of_items[:] = reader.load()
        classes, codes, variables = reader.load()
    for name, own in variables.items():
        vars(importlib.import_module(name)).update(own)
    _rare.classes.update(classes)
    _rare.class_names.update({kind: name for name, kind in classes.items()})
    # What is here now stays, so the collector need not look at it again.
    gc.freeze()
    return dict(zip(codes, stages))


class _Task:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.file = File()
        self.has_ended = False

    def packs(self) -> Iterator[tuple[File, bytes]]:
        while not self.has_ended:
            kind, body = self.link.receive()
            if kind == _link.RECORDS:
                yield self.file, body
            elif kind == _link.FILE:
                self.file = File(**json.loads(body))
            else:
                self.has_ended = True

    def run(self, stage: Stage, room: Room) -> None:
        totals.clear()
        take_culprit()
        hints = _stages.run(stage, self.packs(), Sink(partial(self.link.send, _link.RECORDS)), room)
        if not self.has_ended:
            self.link.send(_link.ENOUGH)
            for _ in self.packs():
                pass
        _flush()
        self.link.send_json(_link.DONE, {"counters": totals, "hints": hints})

    def report(self, error: BaseException, stage: Stage | None) -> None:
        culprit = take_culprit()
        reads_files = stage is not None and stage.read.name.startswith("read_")
        # After these, the record at hand is not the one that was read last.
        lags = stage is None or any(own.name in ("pipe", "map_batches") for own in stage.changes)
        has_place = reads_files and not self.has_ended and (culprit is not None or lags)
        heading = f"{culprit[0]} failed on {_shown(culprit[1])}" if culprit else "the worker failed"
        failure = {
            "text": f"{heading}\n{_traceback_of(error)}".encode("utf-8", "backslashreplace").decode(),
            "may_heal": isinstance(error, (OSError, MemoryError)) and not isinstance(error, _LASTING),
            "file": self.file.number if has_place else None,
            "position": None if lags else position(),
        }
        _flush()
        self.link.send(_link.FAILED, json.dumps(failure).encode() + b"\n" + _pickled(error))


class _Short(reprlib.Repr):
    def repr_Group(self, *_: object) -> str:
        """It may be larger than memory."""
        return "<a group>"


def _shown(record: object) -> str:
    short = _Short()
    short.maxstring = short.maxother = _LONGEST_RECORD
    short.maxdict = short.maxlist = short.maxtuple = 20
    text = short.repr(record)
    return text if len(text) <= _LONGEST_RECORD else text[:_LONGEST_RECORD] + "..."


def _traceback_of(error: BaseException) -> str:
    """Without the frames of this package."""
    whole = traceback.TracebackException.from_exception(error)
    part: traceback.TracebackException | None = whole
    while part:
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(_PACKAGE)]
        part = part.__cause__ or part.__context__
    return "".join(whole.format()).rstrip()


def rebuilt(
    kind: type[BaseException], arguments: tuple[Any, ...], attributes: dict[str, Any]
) -> BaseException:
    error = kind.__new__(kind)
    error.args = arguments
    vars(error).update(attributes)
    return error


class _Rebuilt:
    def __init__(self, *parts: object) -> None:
        self.parts = parts

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuilt, self.parts


def _pickled(error: BaseException) -> bytes:
    """Nothing for one such as SystemExit, which would end the user's program as if all were well."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        # Many a class cannot be made again from its `args`, or holds what cannot be pickled.
        for form in (
            error,
            _Rebuilt(type(error), error.args, vars(error)),
            _Rebuilt(type(error), (repr(error),), {}),
        ):
            with suppress(Exception):
                copy = _rare.unpickle_value(pickled := _rare.pickle_value(form))
                if form is not error or str(copy) == str(error):
                    return pickled
    return b""


def _flush() -> None:
    for stream in sys.stdout, sys.stderr:
        with suppress(ValueError, OSError):
            stream.flush()


def _serve(link: Link) -> None:
    link.send_json(_link.HELLO, _link.VERSIONS)
    steps = None
    while True:
        order, task, stage = json.loads(link.receive()[1]), _Task(link), None
        try:
            os.chdir(order["home"] or order["work_folder"])
            steps = steps or _load(order)
            stage = steps[order["code"]][order["stage"]]
            task.run(stage, Room(order["room"], order["work_folder"]))
        except Closed:
            raise
        except BaseException as error:
            return task.report(error, stage)


def main() -> None:
    os.environ["HOWDAH_PYTHON_WORKER"] = "1"
    link = Link(socket.socket(fileno=os.dup(0)))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    faulthandler.enable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    with suppress(Closed):
        _serve(link)
