"""Makes the benchmark's web events, as JSON lines and as Parquet: make_events.py DIR."""

import json
import random
import sys
from pathlib import Path

import pyarrow.json  # type: ignore[import-untyped, import-not-found, unused-ignore]
import pyarrow.parquet  # type: ignore[import-untyped, import-not-found, unused-ignore]

FILES, EVENTS, USERS = 8, 4_000_000, 200_000


def event(draw: random.Random) -> dict[str, object]:
    return {
        # The cube makes a few users very busy.
        "user": f"u{int(USERS * draw.random() ** 3)}",
        "ts": 1_790_000_000 + draw.randrange(86_400),
        "path": f"/shop/{draw.randrange(40)}/item/{draw.randrange(90_000)}",
        "bytes": draw.randrange(200_000),
        "status": draw.choice((200, 200, 200, 304, 404)),
        "client": {"os": draw.choice(("linux", "mac", "windows"))},
    }


def main(root: Path) -> None:
    draw = random.Random(1)
    for folder in "events", "events-parquet":
        (root / folder).mkdir(exist_ok=True)
    for number in range(FILES):
        lines = root / f"events/{number}.jsonl"
        with lines.open("w") as out:
            out.writelines(json.dumps(event(draw)) + "\n" for _ in range(EVENTS // FILES))
        table = root / f"events-parquet/{number}.parquet"
        pyarrow.parquet.write_table(pyarrow.json.read_json(lines), table, row_group_size=125_000)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
