#!/usr/bin/env python3
"""corpus.py IN OUT [RUNNER]: cleans JSON documents, drops near-duplicates, and writes Parquet by language."""

import re
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import howdah

Document = dict[str, Any]
# Two documents that share 90% of their phrases agree in some band 99 times in 100.
BANDS, ROWS, PRIME = 8, 8, 2**61 - 1
cleaned_now = howdah.counter("cleaned")


def clean(document: Document) -> Document:
    cleaned_now.add()
    return {**document, "text": " ".join(re.sub(r"<[^>]*>", " ", document["text"]).split())}


def bands(document: Document) -> Iterator[tuple[tuple[int, ...], str]]:
    words = document["text"].lower().split()
    phrases = {zlib.crc32(" ".join(words[at : at + 3]).encode()) for at in range(max(len(words) - 2, 1))}
    factors = (pow(7, 99 + n, PRIME) for n in range(BANDS * ROWS))
    signature = [min(factor * (phrase + 1) % PRIME for phrase in phrases) for factor in factors]
    for band in range(BANDS):
        yield (band, *signature[band::BANDS]), document["id"]


def all_but_first(bucket: tuple[object, Iterator[str]]) -> Iterator[tuple[str, bool]]:
    next(bucket[1])
    return ((name, True) for name in bucket[1])


howdah.configure(runner=sys.argv[3] if len(sys.argv) > 3 else None)
documents = howdah.read_jsonl(sys.argv[1]).map(clean).filter(lambda own: len(own["text"]) >= 50).cache()
duplicates = documents.flat_map(bands).group_by_key(sort_by=str).flat_map(all_but_first)
judged = documents.map(lambda own: (own["id"], own)).join(duplicates, how="left")
unique = judged.filter(lambda pair: not pair[1][1]).map(lambda pair: pair[1][0])
unique.write_parquet(sys.argv[2], partition_by="lang", overwrite=True)
print(f"cleaned {cleaned_now.value} documents")
