"""Turns steps into what the engine is sent: an order, and the files that go with it."""

import io
import linecache
import logging
import os
import pickle
import sys
import threading
from typing import Any, NamedTuple

from . import _rare
from ._graph import Files, Operation
from ._link import VERSIONS
from ._modules import is_installed, loaded_own, plain_variables, sources
from ._native import Sink, Stream, take_culprit
from ._pickling import CodePickler, is_importable, pickle_code
from ._plan import STORED, Step, job_settings
from ._settings import current

_CODE = "__howdah_code"
_MODULES = "__howdah_modules.zip"
# Packing changes what cloudpickle and `_rare` know, for all threads.
_packing = threading.RLock()


class Order(NamedTuple):
    plan: dict[str, Any]
    cargo: dict[str, bytes]


class Surroundings(NamedTuple):
    """What a worker takes over from the user's program before it loads the functions."""

    own_path: list[str]
    other_path: list[str]
    arguments: list[str]
    # For tracebacks: the lines of the code's files, and of a notebook's cells.
    lines: dict[str, list[str]]
    # The level and the formatter of the root logger, if it has been set up.
    log: tuple[int, str | None] | None


def _surroundings(file_names: set[str]) -> Surroundings:
    path = [os.path.abspath(folder) for folder in sys.path]
    root = logging.getLogger()
    layout = next(
        (own.formatter._fmt for own in root.handlers if own.formatter and "%(" in str(own.formatter._fmt)),
        None,
    )
    return Surroundings(
        [folder for folder in path if not is_installed(folder)],
        [folder for folder in path if is_installed(folder)],
        list(getattr(sys, "argv", [""])),
        {name: linecache.getlines(name) for name in file_names if not is_installed(name)},
        (root.level, layout) if root.handlers else None,
    )


def _archive(files: dict[str, bytes]) -> bytes:
    import zipfile

    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        # A package with no __init__.py is found only by its folder's entry.
        for folder in sorted(
            {name[: name.index("/", at) + 1] for name in files for at, c in enumerate(name) if c == "/"}
        ):
            archive.writestr(folder, b"")
        for name, source in files.items():
            archive.writestr(name, source)
    return packed.getvalue()


class _Packer:
    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.keeps = any(step.is_kept for step in steps)
        self.by_value = loaded_own()
        self.classes: dict[type, str] = {}
        self.item_modules: set[str] = set()
        self.cargo: dict[str, bytes] = {}

    def fingerprint(self, value: object) -> Any:
        from ._fingerprint import Fingerprint

        return Fingerprint(value, self.by_value)

    def name_class(self, kind: type) -> str | None:
        """A kept record may be read by another process, so there the name must say all about the class."""
        if is_importable(kind, self.by_value):
            self.item_modules.add(kind.__module__.partition(".")[0])
            return None
        if kind not in self.classes:
            self.classes[kind] = f"{kind.__qualname__} {self.fingerprint(kind) if self.keeps else id(kind)}"
        return self.classes[kind]

    def pack_items(self, records: list[Any]) -> bytes:
        packs: list[bytes] = []
        _rare.name_class = self.name_class
        try:
            Sink(packs.append).values(Stream(records), "from_items")
        except Exception as error:
            _, item = take_culprit() or ("", None)
            raise pickle.PicklingError(f"the item {item!r:.200} cannot be sent to workers: {error}") from None
        finally:
            _rare.name_class = None
        return b"".join(packs)

    def pack_code(self, extra: list[type]) -> CodePickler:
        stages = [step.stages() for step in self.steps]
        operations: list[Operation] = [
            operation
            for own in stages
            for stage in own
            if stage
            for operation in (stage.read, *stage.changes, stage.write)
        ]
        return pickle_code((stages, extra), operations, self.by_value)

    def pack(self) -> list[dict[str, Any]]:
        code = self.pack_code([])
        self.by_value -= code.by_name()
        items = {step: self.pack_items(step.items.records) for step in self.steps if step.items}
        if set(self.classes) - set(code.classes):
            code = self.pack_code(list(self.classes))
        named = {name: kind for kind in code.classes if (name := self.name_class(kind))}
        _rare.classes.update(named)
        if modules := sources(code.modules | code.imported | self.item_modules):
            self.cargo[_MODULES] = _archive(modules)
        shared = [_CODE, *self.cargo]
        planned = [self.describe(step, items.get(step), shared) for step in self.steps]
        # The pickler remembers the classes, so this adds only their names.
        code.pickle((named, [own["code"] for own in planned], plain_variables(code.by_name())))
        self.cargo[_CODE] = pickle.dumps(_surroundings(code.file_names)) + code.file.getvalue()
        return planned

    def describe(self, step: Step, items: bytes | None, shared: list[str]) -> dict[str, Any]:
        origins = [own.origin for own in step.inputs]
        code, depends = step.name, list[str]()
        if step.is_kept:
            fingerprint = self.fingerprint((step.stages(), items))
            code = str(fingerprint)
            depends = [_pattern_of(name) for name in fingerprint.files]
        work = _work_of(step, code)
        conf = {key: value for own in origins if isinstance(own, Files) for key, value in own.conf}
        if step.target.schema:
            # In a setting, a dollar sign would start a variable.
            conf["howdah.output.schema"] = step.target.schema.replace("$", "\\u0024")
        if items is not None:
            shared = [work["file"]]
            self.cargo[work["file"]] = items
        return {
            "name": step.name,
            "code": code,
            "work": work,
            "inputs": [
                (own.pattern, own.format)
                if isinstance(own, Files)
                else (f"@{own.name}", None if step.makes_table else STORED)
                for own in origins
            ],
            "conf": conf,
            "cargo": [] if step.makes_table else shared,
            "depends": depends,
            "is_kept": step.is_kept,
        }


def _pattern_of(file: str) -> str:
    path = os.path.expanduser(file)
    return "./" + path if path.startswith("@") else path


def _work_of(step: Step, code: str) -> dict[str, Any]:
    output = {"format": step.target.format, "compress": step.target.compress}
    if step.items:
        return {"kind": "items", "file": f"__howdah_items_{code}"}
    if step.makes_table:
        return {
            "kind": "table",
            "rows_of": step.sources()[0].name,
            "output": output,
            "partition_by": step.target.partition_by,
        }
    typed = ("read_parquet", "read_arrow")
    mappers = [
        "identity" if not stage else "python-with-schema" if stage.read.name in typed else "python"
        for _, stage in step.inputs
    ]
    settings = next(filter(None, (job_settings(own.origin) for own in step.inputs)), ())
    return {
        "kind": "job",
        "mappers": mappers,
        "shuffle": step.shuffle,
        "output": output,
        "surveys": step.surveys,
        # The splits of a kept step would leave empty files out.
        "has_a_task_for_each_file": "items" in settings or (step.is_kept and True in settings),
        "folders": step.target.partition_by,
    }


def order_for(steps: list[Step], output: str | None, overwrite: bool, only_explains: bool = False) -> Order:
    with _packing:
        packer = _Packer(steps)
        planned = packer.pack()
    # Runs of one flow take turns, and each finds what the one before has kept.
    kept = [
        own.origin.pattern
        for step in steps
        if step.is_kept
        for own in step.inputs
        if isinstance(own.origin, Files)
    ]
    script = os.path.basename(getattr(sys.modules.get("__main__"), "__file__", None) or "python")
    runner, conf = current()
    plan = {
        "interpreter": {
            "executable": sys.executable,
            "packages": os.path.dirname(os.path.dirname(os.path.abspath(__file__))),
            "versions": VERSIONS,
        },
        "name": " ".join([*kept[:1], f"/{script}"]).lstrip("/"),
        "runner": runner,
        "conf": conf,
        "steps": planned,
        "output": output,
        "overwrite": overwrite,
        "only_explains": only_explains,
        "cargo": list(packer.cargo),
    }
    return Order(plan, packer.cargo)
