"""The functions that every contender calls."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

Document = dict[str, Any]

COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)


def once(word: str) -> tuple[str, int]:
    return word, 1


def user_and_time(event: Document) -> tuple[str, int]:
    return event["user"], event["ts"]


def user_and_country(user: Document) -> tuple[str, str]:
    return user["user"], user["country"]


def visits(times: Iterable[int]) -> int:
    count, last = 0, -10_000
    for time in sorted(times):
        count += time - last > 1800
        last = time
    return count


def country_and_visits(joined: tuple[str, tuple[int, str]]) -> tuple[str, int]:
    return joined[1][1], joined[1][0]


def stripped(document: Document) -> Document:
    return {**document, "text": COMMENT.sub("", document["text"])}


def is_long(document: Document) -> bool:
    return len(document["text"]) >= 200


def by_digest(document: Document) -> tuple[bytes, Document]:
    return hashlib.md5(document["text"].encode()).digest(), document


def earlier(a: Document, b: Document) -> Document:
    return a if a["id"] <= b["id"] else b


def line(pair: tuple[str, int]) -> str:
    return f"{pair[0]}\t{pair[1]}"
