"""with_howdah.py JOB DATA OUTPUT [COPIES [MEMORY]]"""

import sys
from operator import add, itemgetter

import work

import howdah


def main(job: str, data: str, output: str, copies: str = "1", memory: str | None = None) -> None:
    howdah.configure(conf={"howdah.memory": memory})
    if job == "words":
        words = howdah.read_text([f"{data}/head"] * int(copies), errors="replace").flat_map(str.split)
        words.map(work.once).reduce_by_key(add).map(work.line).write_text(output)
    elif job == "visits":
        times = howdah.read_jsonl([f"{data}/events"] * int(copies)).map(work.user_and_time)
        countries = howdah.read_jsonl(f"{data}/users").map(work.user_and_country)
        joined = times.group_by_key().map_values(work.visits).join(countries)
        joined.map(work.country_and_visits).reduce_by_key(add).map(work.line).write_text(output)
    else:
        kept = howdah.read_jsonl([f"{data}/corpus"] * int(copies)).map(work.stripped).filter(work.is_long)
        kept.map(work.by_digest).reduce_by_key(work.earlier).map(itemgetter(1)).write_jsonl(output)


main(*sys.argv[1:])
