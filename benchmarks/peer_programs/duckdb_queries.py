"""Usage: duckdb_queries.py QUERY THREADS FILE...  Writes TSV to the file `output`."""

import sys

import duckdb

FIELDS = ["ip", "client", "user_id", "dt_tm", "request", "status", "size", "referer", "ua"]
QUOTED = r'"((?:[^"\\]|\\.)*)"'
COMBINED = rf"^(\S+) (\S+) (\S+) \[([^\]]+)\] {QUOTED} (\S+) (\S+) {QUOTED} {QUOTED}$"

query, threads, *files = sys.argv[1:]
paths = ", ".join("'" + name.replace("'", "''") + "'" for name in files)


def scan(columns: list[str], delimiter: str) -> str:
    types = dict.fromkeys(columns, "VARCHAR")
    return f"""read_csv([{paths}], columns = {types}, delim = '{delimiter}',
        auto_detect = false, header = false, quote = '', escape = '')"""


records, lines = scan(FIELDS, "\t"), scan(["line"], "\x01")
QUERIES = {
    "top-file": rf"""
        SELECT regexp_extract(request, 'GET\s+(\S+)\s', 1) AS path, count(*) AS hits
        FROM {records} GROUP BY path HAVING path <> '' ORDER BY hits DESC, path LIMIT 10""",
    "count": f"SELECT ip, count(*) FROM {records} GROUP BY ip",
    "import": f"""
        SELECT hit.* FROM (SELECT regexp_extract(line, '{COMBINED}', {FIELDS}) AS hit FROM {lines})
        WHERE hit.ip <> ''""",
}

duckdb.connect(config={"threads": threads}).execute(
    f"COPY ({QUERIES[query]}) TO 'output' (FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '')"
)
