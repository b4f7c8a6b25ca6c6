"""DuckDB's side of the rows on events: duckdb_events.py JOB THREADS FOLDER OUT.

`duckdb_events.py digest FILE…` prints what the rows of some Parquet files add up to.
"""

import sys

import duckdb  # type: ignore[import-not-found, unused-ignore]  # Only in the benchmark's venv.
from duckdb_job import connect

JOBS = {
    "order": ("from events order by user, ts", "format json"),
    "convert": ("from events", "format parquet, compression snappy"),
    "visits": (
        """select user, count(*) filter (pause is null or pause > 1800)
        from (select user, ts - lag(ts) over (partition by user order by ts) as pause from events)
        group by user""",
        "format csv, delimiter '\t', header false",
    ),
}


def main(job: str, threads: str, folder: str, output: str) -> None:
    query, form = JOBS[job]
    reader = "read_parquet" if folder.endswith("parquet") else "read_ndjson"
    connect(threads, output).execute(
        f"copy (with events as (from {reader}($input)) {query}) to $output ({form})",
        {"input": f"{folder}/*", "output": output},
    )


def digest(files: list[str]) -> None:
    query = "select count(*), sum(hash(event)), any_value(typeof(event)) from read_parquet(?) event"
    print(duckdb.execute(query, [files]).fetchall())


if __name__ == "__main__":
    if sys.argv[1] == "digest":
        digest(sys.argv[2:])
    else:
        main(*sys.argv[1:])
