"""MapReduce without the JVM.

A `Dataset` is a lazy list of records that may be far larger than memory:

    words = howdah.read_text("books/").flat_map(str.split)
    counts = words.map(lambda word: (word, 1)).reduce_by_key(operator.add)
    counts.sort_by(lambda pair: -pair[1]).take(10)
"""

from ._dataset import Dataset
from ._errors import JobError
from ._native import VERSION
from ._readers import from_items, read_csv, read_files, read_jsonl, read_parquet, read_text
from ._settings import configure
from ._shared import Broadcast, Counter, broadcast, counter

__version__ = VERSION
__all__ = [
    "Broadcast",
    "Counter",
    "Dataset",
    "JobError",
    "broadcast",
    "configure",
    "counter",
    "from_items",
    "read_csv",
    "read_files",
    "read_jsonl",
    "read_parquet",
    "read_text",
]
