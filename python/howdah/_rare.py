"""What the Rust loop calls for values of the less common types."""

import dataclasses
import datetime
import enum
import io
import json
import math
import numbers
import os
import pickle
import sys
import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from decimal import Decimal
from itertools import islice
from typing import Any

import cloudpickle

# The classes that travel by value, such as those of a script. A pickled record only names its class.
classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
class_names: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()
# While the client packs an action: gives a name to a class that has none, if it travels by value.
name_class: Callable[[type], str | None] | None = None

_MICROSECOND = datetime.timedelta(microseconds=1)
_DECIMAL_DIGITS = 38


def known_class(name: str) -> type:
    return classes[name]


class _ValuePickler(cloudpickle.Pickler):
    def reducer_override(self, obj: object) -> object:
        if isinstance(obj, type) and (name := (name_class or class_names.get)(obj)):
            return known_class, (name,)
        return super().reducer_override(obj)


def pickle_value(value: object) -> bytes:
    _ValuePickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


def unpickle_value(pickled: bytes) -> Any:
    return pickle.loads(pickled)


def size_and_parts(value: object) -> tuple[int, list[object]]:
    """Its own memory, and the objects that it holds."""
    if isinstance(value, AbstractSet) and value:
        return sys.getsizeof(value) + len(value) * sys.getsizeof(next(iter(value))), []
    return sys.getsizeof(value), list(islice(getattr(value, "__dict__", {}).values(), 64))


def sign_and_size(number: int) -> tuple[bool, bytes]:
    size = ~number if number < 0 else number
    return number < 0, size.to_bytes((size.bit_length() + 7) // 8, "big")


def _plain(value: Any) -> Any:
    """The plain str, bytes, number or bool that an instance of a subclass, or a NumPy scalar, is equal to."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value)
    if isinstance(value, float):
        return float.__float__(value)
    if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m") and not value.shape:
        # With a finer unit, `item` would give a bare number.
        if (coarse := value.astype(f"{value.dtype.kind}8[us]")) != value and coarse.item() is not None:
            raise ValueError(f"{value!r} is finer than a microsecond; round it first")
        return coarse.item()
    if isinstance(value, numbers.Integral):
        return int(value)
    if type(value).__module__ == "numpy" and not getattr(value, "shape", True):
        return value.item()
    return None


def key_stand_in(key: Any) -> tuple[str, object]:
    """A plain key that is "equal" to it, the parts of a "decimal", or a tuple for any "other"."""
    if (plain := _plain(key)) is not None:
        return "equal", plain
    if isinstance(key, tuple):
        return "equal", tuple(key)
    if isinstance(key, list):
        return "other", ("list", tuple(key))
    if dataclasses.is_dataclass(key) and type(key).__hash__ not in (None, object.__hash__):
        compared = (getattr(key, field.name) for field in dataclasses.fields(key) if field.compare)
        return "other", ("dataclass", type(key).__module__, type(key).__qualname__, *compared)
    if isinstance(key, Decimal):
        return _decimal_key(key)
    if isinstance(key, numbers.Rational) and key in (key.numerator, float(key)):
        return "equal", int(key.numerator) if key.denominator == 1 else float(key)
    if isinstance(key, datetime.datetime):
        offset = key.utcoffset()
        since = key.replace(tzinfo=None) - datetime.datetime.min - (offset or datetime.timedelta())
        return "other", ("datetime", offset is None, since // _MICROSECOND, getattr(key, "nanosecond", 0))
    if isinstance(key, datetime.date):
        return "other", ("date", key.toordinal())
    if isinstance(key, datetime.time) and key.tzinfo is None:
        return "other", ("time", key.isoformat("microseconds"))
    if isinstance(key, datetime.timedelta):
        return "other", ("timedelta", key // _MICROSECOND)
    if isinstance(key, uuid.UUID):
        return "other", ("uuid", key.bytes)
    if isinstance(key, enum.Enum):
        return "other", ("enum", type(key).__module__, type(key).__qualname__, key.name or key.value)
    raise TypeError(
        f"a key cannot be of the type {type(key).__name__}; use None, a number, a str, bytes, or a tuple of them"
    )


def _decimal_key(key: Decimal) -> tuple[str, object]:
    if not key.is_finite() or Decimal.from_float(float(key)) == key:
        return "equal", float(key)
    above, below = key.as_integer_ratio()
    if below == 1:
        return "equal", above
    floor, rest = divmod(above, below)
    places = -int(key.as_tuple().exponent)
    nearest = float(key)
    lower = nearest if Decimal.from_float(nearest) < key else math.nextafter(nearest, -math.inf)
    return "decimal", (floor, lower, str(rest * 10**places // below).zfill(places).rstrip("0"))


def line(record: object) -> bytes:
    return record if isinstance(record, bytes) else str(record).encode("utf-8", "surrogateescape")


def parse_json(text: bytes) -> object:
    return json.loads(text.decode())


def escaped_json(text: str) -> str:
    return json.dumps(text)


def json_name(name: object) -> str:
    if name is None or isinstance(name, (int, float)):
        return json.dumps(name)
    stand_in, _, _ = json_stand_in(name)
    if isinstance(stand_in, (str, int, float)):
        return str(stand_in)
    raise TypeError(f"a name in JSON cannot be of the type {type(name).__name__}")


def _fields(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def row(record: Any) -> dict[Any, Any]:
    """A record as the row of a table."""
    if (fields := _fields(record)) is not None:
        return fields
    if isinstance(record, (tuple, list)):
        return {f"_{number}": value for number, value in enumerate(record, 1)}
    return {"value": record}


def json_stand_in(value: Any) -> tuple[object, bool, str | None]:
    """What to write for it, whether that is JSON already, and the type of its column if JSON does not show it."""
    if type(value).__name__ in ("NaTType", "NAType"):
        return None, False, None
    if type(value) in (int, float):
        return json.dumps(value), True, None
    if isinstance(value, (bytes, bytearray, memoryview)):
        return value.hex(), False, "binary"
    if isinstance(value, enum.Enum):
        return value.value, False, None
    if (plain := _plain(value)) is not None:
        return plain, False, None
    if (fields := _fields(value)) is not None:
        return fields, False, None
    if isinstance(value, Decimal) and value.is_finite():
        return f"{value:f}", True, f"decimal({_DECIMAL_DIGITS},{max(0, -int(value.as_tuple().exponent))})"
    if isinstance(value, datetime.datetime):
        if value.utcoffset() is None:
            return value.isoformat(), False, "timestamp(us)"
        return (
            value.astimezone(datetime.timezone.utc).isoformat().replace("+00:00", "Z"),
            False,
            "timestamp(us,UTC)",
        )
    if isinstance(value, datetime.date):
        return value.isoformat(), False, "date"
    if isinstance(value, datetime.time):
        return value.isoformat(), False, "time(us)"
    if isinstance(value, datetime.timedelta):
        return value // _MICROSECOND, False, "duration(us)"
    if isinstance(value, uuid.UUID):
        return str(value), False, "uuid"
    if isinstance(value, os.PathLike):
        return os.fspath(value), False, None
    if hasattr(value, "tolist"):
        return value.tolist(), False, None
    if isinstance(value, (list, tuple, AbstractSet, Iterator, range)):
        return list(value), False, None
    raise TypeError(
        f"a value of the type {type(value).__name__} cannot be written; make it a dict or a str first"
    )
