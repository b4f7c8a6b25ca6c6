"""How a failure of the engine becomes an exception."""

import json
import re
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
# The functions are gone once the action has ended.
_NO_USE = re.compile(r"\n  (replay|resume): .*")
_IN_PYTHON = {
    r"(?<= )--?overwrite\b": "overwrite=True",
    r"-D howdah\.csv\.header=false": "header=False",
    r"-D '?howdah\.csv\.delimiter=(\w+|.)'?": r'delimiter="\1"',
    r"-D ([\w.-]+)=(\w+)": r'howdah.configure(conf={"\1": "\2"})',
    "give a schema": "give a schema=",
}


def raise_failure(answer: bytes) -> NoReturn:
    """`answer` is the engine's line of JSON. If a function raised, the worker's line and its exception follow."""
    line, _, rest = answer.partition(b"\n")
    failure = json.loads(line)
    line, _, pickled = rest.partition(b"\n")
    report = JobError(json.loads(line)["text"] if line else "")
    # The task's last attempt may have failed in another way than the one that left the exception.
    if not pickled or str(report).partition("\n")[0][:200] not in failure["text"]:
        text = _NO_USE.sub("", failure["text"])
        for option, argument in _IN_PYTHON.items():
            text = re.sub(option, argument, text)
        raise _BY_KIND.get(failure["kind"], JobError)(text)
    try:
        original = unpickle_value(pickled)
    except Exception:
        raise report from None
    raise original from report
