"""by_hand.py JOB DATA OUTPUT CORES: a pool of processes, with everything in memory."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from glob import glob
from multiprocessing import Pool
from operator import add
from typing import Any

import orjson
import work


def reduced(pairs: Iterable[tuple[Any, Any]], function: Callable[[Any, Any], Any]) -> dict[Any, Any]:
    table: dict[Any, Any] = {}
    for key, value in pairs:
        table[key] = function(table[key], value) if key in table else value
    return table


def rows(path: str) -> Iterator[work.Document]:
    with open(path, "rb") as file:
        yield from map(orjson.loads, file)


def count_words(piece: tuple[str, int, int]) -> dict[str, int]:
    path, number, pieces = piece
    with open(path, "rb") as file:
        bounds = [
            file.seek(os.path.getsize(path) * n // pieces) + (n and len(file.readline()))
            for n in (number, number + 1)
        ]
        file.seek(bounds[0])
        lines = file.read(bounds[1] - bounds[0]).decode(errors="replace").split("\n")
    return reduced((work.once(word) for line in lines for word in str.split(line)), add)


def group_times(path: str) -> dict[str, list[int]]:
    times = defaultdict(list)
    for user, time in map(work.user_and_time, rows(path)):
        times[user].append(time)
    return times


def clean(path: str) -> dict[bytes, work.Document]:
    return reduced(map(work.by_digest, filter(work.is_long, map(work.stripped, rows(path)))), work.earlier)


def main(job: str, data: str, output: str, cores: str) -> None:
    with Pool(int(cores)) as pool, open(output, "wb") as out:
        if job == "words":
            pieces = [(f"{data}/head/kernel.txt", number, 4 * int(cores)) for number in range(4 * int(cores))]
            totals = reduced((pair for own in pool.imap(count_words, pieces) for pair in own.items()), add)
            out.writelines(f"{work.line(pair)}\n".encode() for pair in totals.items())
        elif job == "visits":
            times = defaultdict[str, list[int]](list)
            for own in pool.imap(group_times, glob(f"{data}/events/*")):
                for user, more in own.items():
                    times[user] += more
            countries = dict(map(work.user_and_country, rows(f"{data}/users/users.jsonl")))
            joined = ((user, (work.visits(own), countries[user])) for user, own in times.items())
            totals = reduced(map(work.country_and_visits, joined), add)
            out.writelines(f"{work.line(pair)}\n".encode() for pair in totals.items())
        else:
            pairs = (pair for kept in pool.imap(clean, glob(f"{data}/corpus/*")) for pair in kept.items())
            out.writelines(
                orjson.dumps(document) + b"\n" for document in reduced(pairs, work.earlier).values()
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
