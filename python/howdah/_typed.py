"""Gives the values of a Parquet file the Python types that JSON, on their way here, does not show."""

import datetime
import json
import re
import sys
import uuid
from collections.abc import Callable
from decimal import Decimal
from typing import Any

Convert = Callable[[Any], Any]

_MICROSECONDS = {"s": (10**6, 1), "ms": (10**3, 1), "us": (1, 1), "ns": (1, 10**3)}
_READS_ANY_FORM = sys.version_info >= (3, 11)
_FRACTION = re.compile(r"\.(\d+)")


def _iso(text: str | int) -> str:
    """In a form that `fromisoformat` reads. A time that has no such form comes as a number."""
    if not isinstance(text, str):
        raise ValueError(f"the date or time {text} lies outside the years 1 to 9999; leave its column out")  # noqa: TRY004
    if _READS_ANY_FORM:
        return text
    return _FRACTION.sub(lambda found: "." + found[1].ljust(6, "0")[:6], text).replace("Z", "+00:00")


def _floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _floats(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_floats, value))
    return float(value) if isinstance(value, Decimal) else value


def _scalar(column: str, is_exact: bool) -> Convert | None:
    name, _, detail = column.rstrip(")").partition("(")
    if name == "duration":
        times, over = _MICROSECONDS[detail]
        return lambda count: datetime.timedelta(microseconds=int(count) * times // over)
    by_name: dict[str, Convert | None] = {
        "binary": bytes.fromhex,
        "date": lambda text: datetime.date.fromisoformat(_iso(text)),
        "decimal": Decimal,
        "time": lambda text: datetime.time.fromisoformat(_iso(text)),
        "timestamp": lambda text: datetime.datetime.fromisoformat(_iso(text)),
        "uuid": uuid.UUID,
        "json": _floats if is_exact else None,
        "float32": float if is_exact else None,
        "float64": float if is_exact else None,
    }
    return by_name.get(name)


def converter(column: Any, is_exact: bool = False) -> Convert | None:
    """None if there is nothing to do. With `is_exact`, every fraction has been parsed as a Decimal."""
    if isinstance(column, str):
        return _scalar(column, is_exact)
    if isinstance(column, dict):
        fields = {name: own for name, inner in column.items() if (own := converter(inner, is_exact))}

        def convert(row: dict[str, Any]) -> dict[str, Any]:
            for name, own in fields.items():
                if (value := row.get(name)) is not None:
                    row[name] = own(value)
            return row

        return convert if fields else None
    inner = converter(column[-1], is_exact)

    def item(value: Any) -> Any:
        return inner(value) if inner and value is not None else value

    if len(column) == 1:
        return inner and (lambda items: list(map(item, items)))
    # The names of a JSON object are text, whatever the keys of the map are.
    key = converter(column[0]) or (str if column[0] == "string" else json.loads)
    return lambda entries: {key(name): item(value) for name, value in entries.items()}


def has_decimals(schema: str) -> bool:
    return '"decimal(' in schema


def exact_reader(schema: str) -> Convert:
    """Makes a row of a record's key and value, and loses no digit."""
    convert = converter(json.loads(schema), is_exact=True) or dict
    return lambda record: convert(json.loads(record[1], parse_float=Decimal))
