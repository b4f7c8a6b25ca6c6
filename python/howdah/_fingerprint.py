"""Sums up code and all that it uses, so that a kept result is reused only while none of that has changed.

Where in a file the code stands does not count, and neither do comments.
"""

import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Iterable
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from ._link import VERSIONS
from ._modules import imported_by, is_installed, plain_variables, sources, top, tops_of
from ._pickling import CachedFunction, is_dispatcher, is_importable, used_by

# Any string up to this length may be the name of a file or a variable.
_LONGEST_NAME = 1024
_NOT_OF_A_CLASS = {"__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}
_PLAIN = {int, float, bytes, bool, type(None), tuple, list, dict}


class Fingerprint(cloudpickle.Pickler):
    def __init__(self, value: object, by_value: set[str]) -> None:
        self.sum = hashlib.sha256()
        super().__init__(SimpleNamespace(write=self.sum.update), pickle.HIGHEST_PROTOCOL)
        self.by_value = by_value
        # Each definition that was met, by its id. It is held, so that no other object gets that id.
        self.met: dict[int, tuple[int, object]] = {}
        self.texts: dict[str, None] = {}
        self.imported: set[str] = set()
        self.reads_arguments = False
        self.dump(value)
        # Of the modules that go by name, all code counts.
        by_name = sources(self.imported)
        for name, source in by_name.items():
            with suppress(SyntaxError, ValueError):
                self.dump(compile(source, name, "exec", dont_inherit=True))
        self.dump((by_name, plain_variables(tops_of(by_name))))
        self.files = _files_among(self.texts)
        variables = {name: os.environ[name] for name in sorted(self.texts.keys() & set(os.environ) - {"_"})}
        self.dump((VERSIONS, _installed(), variables, self.reads_arguments and sys.argv[1:]))

    def __str__(self) -> str:
        return self.sum.hexdigest()[:32]

    def persistent_id(self, obj: Any) -> object:
        kind = type(obj)
        if kind is str:
            if len(obj) < _LONGEST_NAME:
                self.texts[obj] = None
            # Whether two equal strings are one object must not count.
            return obj.encode("utf-8", "surrogatepass")
        if kind in _PLAIN:
            return None
        if kind in (set, frozenset):
            is_plain = all(type(item) in (str, int, bytes) for item in obj)
            return 1, sorted(obj, key=repr) if is_plain else sorted(
                obj, key=lambda item: str(Fingerprint(item, self.by_value))
            )
        if kind is CodeType:
            self.imported |= imported_by(obj)
            self.reads_arguments |= not {"argv", "parse_args", "parse_known_args"}.isdisjoint(obj.co_names)
            counts = obj.co_argcount, obj.co_posonlyargcount, obj.co_kwonlyargcount, obj.co_flags
            names = " ".join(
                (*obj.co_names, "|", *obj.co_varnames, "|", *obj.co_freevars, "|", *obj.co_cellvars)
            )
            return (
                2,
                obj.co_code,
                obj.co_consts,
                names.encode(),
                counts,
                getattr(obj, "co_exceptiontable", None),
            )
        if isinstance(obj, os.PathLike):
            return 3, os.fspath(obj)
        if kind is functools.cached_property:
            return 10, obj.func
        if isinstance(obj, ModuleType):
            return self._definition(obj, obj.__name__, top(obj.__name__) not in {"__main__", *self.by_value})
        if isinstance(obj, (type, FunctionType, CachedFunction)):
            return self._definition(obj, obj.__module__, is_importable(obj, self.by_value))
        return None

    def _definition(self, obj: Any, module: str, is_by_name: bool) -> object:
        name = f"{module} {getattr(obj, '__qualname__', '')}".encode()
        if is_by_name:
            self.imported.add(top(module))
            return 4, name
        if id(obj) in self.met:
            return 5, self.met[id(obj)][0]
        self.met[id(obj)] = len(self.met), obj
        if isinstance(obj, FunctionType):
            if is_dispatcher(obj):
                return 11, dict(vars(obj)["registry"])
            return (
                6,
                name,
                obj.__code__,
                obj.__defaults__,
                obj.__kwdefaults__,
                vars(obj),
                _entries(used_by(obj)),
            )
        if isinstance(obj, type):
            members = {key: item for key, item in vars(obj).items() if key not in _NOT_OF_A_CLASS}
            return 7, name, type(obj), obj.__bases__, _entries(members)
        if isinstance(obj, ModuleType):
            return (
                8,
                name,
                _entries({key: item for key, item in vars(obj).items() if not key.startswith("__")}),
            )
        return 9, obj.__wrapped__


def _entries(named: dict[str, Any]) -> list[tuple[bytes, Any]]:
    """The names are those of variables, and so are not to be taken for those of files."""
    return [(name.encode(), value) for name, value in named.items()]


def _files_among(texts: Iterable[str]) -> list[str]:
    """A vocabulary may have millions, so the disk is asked only about those that start as some path does."""
    starts = {*os.listdir(), "~", ".", "..", *(f"/{name}" for name in os.listdir("/"))}
    likely = (text for text in texts if text[:1] + text[1:].partition("/")[0] in starts)
    return sorted(text for text in likely if text.isprintable() and os.path.isfile(os.path.expanduser(text)))


def _installed() -> list[str]:
    """The installed packages, with their versions."""
    folders = [folder for folder in sys.path if is_installed(folder) and os.path.isdir(folder)]
    return sorted(name for folder in folders for name in os.listdir(folder) if name.endswith("-info"))
