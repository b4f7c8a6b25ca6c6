"""Runs `examples/corpus.py`, before and after a shard is added."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

EXAMPLE = Path(__file__).parents[2] / "examples/corpus.py"


def write_shard(number):
    """Each has 20 new documents, a near-duplicate of each of the first shard's, and one that is too short."""

    def document(name, seed, ending=""):
        words = random.Random(seed).choices([f"w{n}" for n in range(500)], k=300)
        return {"id": name, "lang": "de" if seed % 2 else "en", "text": f"<p>{' '.join(words)}</p>{ending}"}

    documents = [document(f"a{number}-{n}", 100 * number + n) for n in range(20)]
    documents += [document(f"copy{number}-{n}", n, f" mirror {number}") for n in range(20)]
    documents.append({"id": f"short{number}", "lang": "en", "text": "<b>hi</b>"})
    Path(f"shards/{number}.jsonl").write_text("".join(json.dumps(own) + "\n" for own in documents))


def check(*runner):
    Path("shards").mkdir()
    for shards, new in ([0, 1, 2], 123), ([3], 41), ([], 0):
        for number in shards:
            write_shard(number)
        ran = subprocess.run(
            [sys.executable, EXAMPLE, "shards", "table", *runner],
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        assert ran.stdout == f"cleaned {new} documents\n"
        rows = pq.read_table("table").to_pylist()
        expected = {
            f"a{shard.stem}-{n}": "de" if n % 2 else "en"
            for shard in Path("shards").iterdir()
            for n in range(20)
        }
        assert sorted((row["id"], row["lang"]) for row in rows) == sorted(expected.items())
        assert all(row["text"].startswith("w") for row in rows)
