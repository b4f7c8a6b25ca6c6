"""How a failure of the engine becomes an exception."""

import json
from typing import NoReturn

from ._rare import unpickle_value


class JobError(RuntimeError):
    """A job failed.

    If one of your functions raised, you get that exception instead. Its `__cause__` is a `JobError` with the
    function's traceback, the record and the file.
    """

    __module__ = "howdah"


_BY_KIND: dict[str, type[Exception]] = {
    "not-found": FileNotFoundError,
    "already-exists": FileExistsError,
    "permission-denied": PermissionError,
}


def raise_failure(answer: bytes) -> NoReturn:
    """`answer` is the engine's line of JSON. If a function raised, the worker's line and its exception follow."""
    line, _, rest = answer.partition(b"\n")
    failure = json.loads(line)
    line, _, pickled = rest.partition(b"\n")
    if not pickled:
        text = failure["text"].replace("--overwrite", "overwrite=True")
        raise _BY_KIND.get(failure["kind"], JobError)(text)
    report = JobError(json.loads(line)["text"])
    try:
        original = unpickle_value(pickled)
    except Exception:
        raise report from None
    raise original from report
