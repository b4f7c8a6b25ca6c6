"""Pickles the user's functions, with all that they use.

The user's own modules go by value, so that workers see them as the program has left them. One that cannot be
pickled goes by name, and so does one that the workers will import anyway, or they would have two of each class.
"""

import enum
import functools
import io
import marshal
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle

from ._graph import Operation
from ._modules import imported_by, sources, top, tops_of, with_inner

CachedFunction = type(functools.cache(len))
_DEEPEST_CULPRIT = 8


def is_importable(definition: Any, by_value: set[str]) -> bool:
    """Whether a worker finds this function or class by its name."""
    name = getattr(definition, "__module__", None)
    if name == "__main__" or top(name) in by_value:
        return False
    try:
        return attrgetter(definition.__qualname__)(sys.modules[str(name)]) is definition
    except (AttributeError, KeyError):
        return name == "builtins"


def used_by(function: FunctionType) -> dict[str, Any]:
    """The globals and the variables of enclosing functions that it names."""
    names = sorted({name for code in with_inner(function.__code__) for name in code.co_names})
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            used[name] = cell.cell_contents
        except ValueError:
            continue  # It has no value yet.
    return used


def cached(function: Callable[..., Any], parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def is_dispatcher(function: FunctionType) -> bool:
    return function.__globals__ is vars(functools) and "registry" in vars(function)


def dispatcher(registry: dict[type, Callable[..., Any]]) -> object:
    function = functools.singledispatch(registry[object])
    for kind, own in registry.items():
        function.register(kind, own)
    return function


class CodePickler(cloudpickle.Pickler):
    """Notes what else the workers will need."""

    def __init__(self, by_value: set[str]) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file, pickle.HIGHEST_PROTOCOL)
        self.by_value = by_value
        self.classes: list[Any] = []
        # The top-level modules that the code comes from, the files that it was compiled from, and what it imports.
        self.modules: set[str] = set()
        self.file_names: set[str] = set()
        self.imported: set[str] = set()

    def reducer_override(self, obj: Any) -> object:
        is_own_class = isinstance(obj, type) and not is_importable(obj, self.by_value)
        if isinstance(obj, CodeType):
            self.imported |= imported_by(obj)
            self.file_names.add(obj.co_filename)
            # cloudpickle would drop the file's name, which tracebacks need.
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, ModuleType):
            self.modules.add(top(obj.__name__))
        elif isinstance(obj, (type, FunctionType, CachedFunction)):
            self.modules.add(top(obj.__module__))
            if isinstance(obj, FunctionType) and not is_importable(obj, self.by_value):
                if "" in imported_by(obj.__code__):
                    self.imported.add(top(obj.__module__))
                if is_dispatcher(obj):
                    return dispatcher, (dict(vars(obj)["registry"]),)
            if is_own_class:
                self.classes.append(obj)
            if isinstance(obj, CachedFunction) and not is_importable(obj, self.by_value):
                return cached, (obj.__wrapped__, obj.cache_parameters())
        if type(obj) is functools.cached_property:
            return functools.cached_property, (obj.func,), {"attrname": obj.attrname}
        reduced: Any = super().reducer_override(obj)
        # cloudpickle would give the copy a __dict__, and then the original could not load its instances.
        if is_own_class and "__slots__" in vars(obj) and not issubclass(obj, (tuple, enum.Enum)):
            members = next((own for own in reduced[1] if isinstance(own, dict)), {})
            members["__slots__"] = vars(obj)["__slots__"]
        return reduced

    def by_name(self) -> set[str]:
        """The user's top-level modules that workers will import."""
        return tops_of(sources(self.imported | (self.modules - self.by_value)))

    def pickle(self, value: object) -> "CodePickler":
        with _registered(self.by_value):
            self.dump(value)
        return self


@contextmanager
def _registered(names: set[str]) -> Iterator[None]:
    modules = [sys.modules[name] for name in names - cloudpickle.list_registry_pickle_by_value()]
    modules = [module for module in modules if module.__name__ in names]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _attempt(value: object, by_value: set[str]) -> CodePickler | Exception:
    try:
        return CodePickler(by_value).pickle(value)
    except Exception as error:
        return error


def pickle_code(value: object, operations: list[Operation], own_modules: set[str]) -> CodePickler:
    """Pickles `value`, with as many of `own_modules` by value as can be. `operations` are those in it."""
    code = _pickle_most(value, operations, own_modules)
    while twice := code.by_name() & code.by_value:
        code = _pickle_most(value, operations, code.by_value - twice)
    return code


def _pickle_most(value: object, operations: list[Operation], own_modules: set[str]) -> CodePickler:
    if isinstance(best := _attempt(value, own_modules), CodePickler):
        return best
    if not isinstance(best := _attempt(value, set()), CodePickler):
        raise _refusal(operations, best) from None
    untried = sorted(own_modules & best.modules)
    tried = set(untried)
    while untried:
        if isinstance(better := _attempt(value, best.by_value | {untried.pop()}), CodePickler):
            best = better
            untried += sorted(own_modules & best.modules - tried)
            tried |= best.modules
    return best


def _parts(value: Any) -> dict[str, Any]:
    if isinstance(value, FunctionType):
        defaults = zip(
            reversed(value.__code__.co_varnames[: value.__code__.co_argcount]),
            reversed(value.__defaults__ or ()),
        )
        return {**used_by(value), **dict(defaults), **(value.__kwdefaults__ or {})}
    if isinstance(value, MethodType):
        return {"self": value.__self__, value.__name__: value.__func__}
    if isinstance(value, functools.partial):
        return {"func": value.func, "args": value.args, **value.keywords}
    if isinstance(value, dict):
        return {f"[{key!r}]": item for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return {f"[{index}]": item for index, item in enumerate(value)}
    return {
        name: item
        for name, item in getattr(value, "__dict__", {}).items()
        if name not in ("__dict__", "__weakref__")
    }


def _refusal(operations: list[Operation], error: Exception) -> pickle.PicklingError:
    """Names the variable that is at fault."""

    def fails(value: object) -> bool:
        return isinstance(_attempt(value, set()), Exception)

    operation = next((own for own in operations if fails(own.function)), None)
    if operation is None:
        return pickle.PicklingError(f"the job cannot be sent to workers: {error}")
    culprit, way = operation.function, list[str]()
    while len(way) < _DEEPEST_CULPRIT and (
        part := next((own for own in _parts(culprit).items() if fails(own[1])), None)
    ):
        way.append(part[0])
        culprit = part[1]
    code = getattr(operation.function, "__code__", None)
    place = f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
    what = f"uses `{' -> '.join(way).replace(' -> [', '[')}`, which " if way else ""
    return pickle.PicklingError(
        f"the function of {operation.name}{place} {what}cannot be sent to workers: {_attempt(culprit, set())}. "
        "Make such a thing in the function, or in the __init__ of a class that has __call__."
    )
