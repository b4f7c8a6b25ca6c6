"""DuckDB's side of the benchmark: duckdb_job.py JOB THREADS INPUT OUT."""

import sys

import duckdb  # type: ignore[import-not-found, unused-ignore]  # Only in the benchmark's venv.

UNQUOTED = "quote = '', escape = '', header = false"

QUERIES = {
    # The delimiter is a byte that text lacks, so a line is one column. The reader ends lines
    # at CR and LF. Replacing the other blanks is faster than splitting on a regular expression.
    "wordcount": f"""
        with lines as (
            from read_csv($input, columns = {{'line': 'varchar'}}, delim = chr(1),
                          auto_detect = false, strict_mode = false, {UNQUOTED})
        ), words as (
            select unnest(string_split(replace(replace(line, chr(9), ' '), chr(12), ' '), ' '))
                as word
            from lines
        )
        select word, count(*) from words where word <> '' group by word order by word""",
    "sort": f"""
        from read_csv($input, columns = {{'key': 'varchar', 'value': 'varchar'}}, delim = chr(9),
                      auto_detect = false, {UNQUOTED})
        order by key""",
    "join": f"""
        select name, id, amount
        from read_csv($input || '/orders.tsv', delim = chr(9), auto_detect = false, {UNQUOTED},
                      columns = {{'customer': 'varchar', 'id': 'varchar', 'amount': 'varchar'}})
        join read_csv($input || '/customers.tsv', delim = chr(9), auto_detect = false, {UNQUOTED},
                      columns = {{'customer': 'varchar', 'name': 'varchar'}})
        using (customer)""",
    "count-keys": f"""
        select key, count(*)
        from read_csv($input, columns = {{'key': 'varchar', 'value': 'varchar'}}, delim = chr(9),
                      auto_detect = false, {UNQUOTED})
        group by key order by key""",
    "sort-lines": f"""
        from read_csv($input, columns = {{'line': 'varchar'}}, delim = chr(1),
                      auto_detect = false, strict_mode = false, {UNQUOTED})
        order by line""",
}


def connect(threads: str, output: str) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        config={
            "threads": threads,
            "preserve_insertion_order": False,
            "temp_directory": f"{output}.spill",
        }
    )


def main(job: str, threads: str, source: str, output: str) -> None:
    connect(threads, output).execute(
        f"copy ({QUERIES[job]}) to $output"
        " (format csv, delimiter '\t', quote '', escape '', header false)",
        {"input": source, "output": output},
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
