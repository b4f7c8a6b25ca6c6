"""Tells the user's own modules from installed ones, and finds their source."""

import dis
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from types import CodeType, ModuleType

_STANDARD = os.path.dirname(os.__file__) + os.sep
_IMPORT_NAME = dis.opmap["IMPORT_NAME"]
_FOLDERS_OF_PACKAGES = {"site-packages", "dist-packages"}
_NEVER = {"__main__", "__mp_main__", "howdah", "cloudpickle"}


def top(name: str | None) -> str:
    return str(name).partition(".")[0]


def is_installed(path: str) -> bool:
    return (path + os.sep).startswith(_STANDARD) or not _FOLDERS_OF_PACKAGES.isdisjoint(path.split(os.sep))


def loaded_own() -> set[str]:
    """The user's top-level modules and packages that are loaded, and are all Python."""
    own, others = set[str](), set(_NEVER)
    for name, module in list(sys.modules.items()):
        # A lazy module would load at a look at its attributes.
        file = (
            object.__getattribute__(module, "__dict__").get("__file__")
            if issubclass(type(module), ModuleType)
            else None
        )
        if isinstance(file, str):
            (own if file.endswith(".py") and not is_installed(file) else others).add(top(name))
    return {name for name in own - others if name in sys.modules}


def with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner(constant)


def imported_by(code: CodeType) -> set[str]:
    """The top-level names in its import statements, and "" if one is relative."""
    names = set()
    for own in (own for own in with_inner(code) if _IMPORT_NAME in own.co_code[::2]):
        steps = [step for step in dis.get_instructions(own) if step.opcode != dis.EXTENDED_ARG]
        # The number of dots is loaded two steps before.
        names |= {
            "" if dots.argval else top(step.argval)
            for dots, step in zip(steps, steps[2:])
            if step.opcode == _IMPORT_NAME
        }
    return names


def _is_plain(value: object, depth: int = 8) -> bool:
    if type(value) in (tuple, list, set, frozenset, dict) and isinstance(value, Iterable):
        items = value.items() if isinstance(value, dict) else value
        return depth > 0 and all(_is_plain(item, depth - 1) for item in items)
    return value is None or type(value) in (bool, int, float, str, bytes) or isinstance(value, PurePath)


def plain_variables(tops: set[str]) -> dict[str, dict[str, object]]:
    """For each loaded module below `tops`: its variables that hold only numbers, text, paths and the like."""
    loaded = {name: module for name, module in sorted(sys.modules.items()) if top(name) in tops and module}
    return {
        name: {
            key: value for key, value in vars(module).items() if not key.startswith("__") and _is_plain(value)
        }
        for name, module in loaded.items()
    }


def tops_of(files: Iterable[str]) -> set[str]:
    """The top-level names of the files that `sources` gives."""
    return {top(name.partition(os.sep)[0]) for name in files}


def _files_of(name: str) -> Iterator[tuple[str, str]]:
    """For a module or package of the user's: each file's name in an archive, and its path."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return
    if spec is None:
        return
    if spec.submodule_search_locations is None:
        if (spec.origin or "").endswith(".py") and not is_installed(str(spec.origin)):
            yield f"{name}.py", str(spec.origin)
        return
    for root in (folder for folder in spec.submodule_search_locations if not is_installed(folder)):
        for folder, folders, files in os.walk(root):
            folders[:] = [own for own in folders if own.isidentifier()]
            paths = (os.path.join(folder, file) for file in files if file.endswith(".py"))
            yield from ((os.path.join(name, os.path.relpath(path, root)), path) for path in paths)


def sources(names: Iterable[str]) -> dict[str, bytes]:
    """The files of those of `names` that are the user's, and of all the user's modules that these import."""
    found: dict[str, bytes] = {}
    seen = {"", *_NEVER, *sys.stdlib_module_names}
    unvisited = set(names) - seen
    while unvisited:
        seen.add(name := unvisited.pop())
        for stored, path in _files_of(name):
            with open(path, "rb") as file:
                found[stored] = file.read()
            try:
                unvisited |= imported_by(compile(found[stored], path, "exec", dont_inherit=True)) - seen
            except (SyntaxError, ValueError):
                continue  # Whoever imports it hears of that.
    return dict(sorted(found.items()))
