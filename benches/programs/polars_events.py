"""Polars' side of the rows on events: polars_events.py JOB FOLDER OUT."""

import sys

import polars  # type: ignore[import-not-found, unused-ignore]  # Only in the benchmark's venv.


def main(job: str, folder: str, output: str) -> None:
    files = f"{folder}/*"
    events = polars.scan_parquet(files) if folder.endswith("parquet") else polars.scan_ndjson(files)
    if job == "order":
        events.sort("user", "ts").sink_ndjson(output)
    elif job == "convert":
        events.sink_parquet(output, compression="snappy", maintain_order=False)
    else:
        pauses = polars.col("ts").sort().diff()
        visits = events.group_by("user").agg((pauses > 1800).sum() + 1)
        visits.sink_csv(output, separator="\t", include_header=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
