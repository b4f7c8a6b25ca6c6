"""with_dask.py JOB DATA OUTPUT CORES"""

import sys
from collections.abc import Callable
from operator import add, itemgetter
from pathlib import Path
from typing import Any

import dask
import dask.bag
import orjson
import work


def reduced(pairs: Any, function: Callable[[Any, Any], Any]) -> Any:
    return pairs.foldby(itemgetter(0), lambda a, b: (a[0], function(a[1], b[1]))).pluck(1)


def main(job: str, data: str, output: str, cores: str) -> None:
    dask.config.set(scheduler="processes", num_workers=int(cores))

    def read(folder: str) -> Any:
        return dask.bag.read_text(f"{data}/{folder}/*", blocksize="32MiB", encoding="utf-8", errors="replace")

    if job == "words":
        lines = reduced(read("head").map(str.split).flatten().map(work.once), add).map(work.line)
    elif job == "visits":
        groups = read("events").map(orjson.loads).map(work.user_and_time).groupby(itemgetter(0))
        visits = groups.starmap(lambda user, pairs: (user, work.visits(time for _, time in pairs)))
        joined = visits.join(
            read("users").map(orjson.loads).map(work.user_and_country).compute(), itemgetter(0)
        )
        pairs = joined.starmap(lambda user, own: work.country_and_visits((user[0], (own[1], user[1]))))
        lines = reduced(pairs, add).map(work.line)
    else:
        kept = read("corpus").map(orjson.loads).map(work.stripped).filter(work.is_long).map(work.by_digest)
        lines = reduced(kept, work.earlier).map(lambda pair: orjson.dumps(pair[1]).decode())
    lines.to_textfiles(f"{output}/part-*", last_endline=True)
    Path(output, "_SUCCESS").touch()


if __name__ == "__main__":
    main(*sys.argv[1:])
