"""Usage: duckdb_queries.py QUERY THREADS FILE...  Writes TSV to the file `output`."""

import sys

import duckdb

FIELDS = ["ip", "client", "user_id", "dt_tm", "request", "status", "size", "referer", "ua"]
QUOTED = r'"((?:[^"\\]|\\.)*)"'
COMBINED = rf"^(\S+) (\S+) (\S+) \[([^\]]+)\] {QUOTED} (\S+) (\S+) {QUOTED} {QUOTED}$"
TIMESTAMP = "strptime(dt_tm, '%d/%b/%Y:%H:%M:%S %z')"
SIZE = "nullif(size, '-')::BIGINT"
TOTALS = f"count(*), coalesce(sum({SIZE}), 0), max({SIZE})"

query, threads, *files = sys.argv[1:]
paths = ", ".join("'" + name.replace("'", "''") + "'" for name in files)


def scan(columns: list[str], delimiter: str, quote: str = "", escape: str = "") -> str:
    types = dict.fromkeys(columns, "VARCHAR")
    return f"""read_csv([{paths}], columns = {types}, delim = '{delimiter}',
        auto_detect = false, header = false, quote = '{quote}', escape = '{escape}')"""


def top_file(source: str) -> str:
    return rf"""
        SELECT regexp_extract(request, 'GET\s+(\S+)\s', 1) AS path, count(*) AS hits
        FROM {source} GROUP BY path HAVING path <> '' ORDER BY hits DESC, path LIMIT 10"""


def by_status(source: str) -> str:
    return f"SELECT status, count(*) FROM {source} GROUP BY status"


records, lines = scan(FIELDS, "\t"), scan(["line"], "\x01")
QUERIES = {
    "top-file": top_file(records),
    "parquet": top_file(f"read_parquet([{paths}])"),
    "by-ip": f"SELECT ip, count(*) FROM {records} GROUP BY ip",
    "visitors": f"""
        SELECT make_timestamp(epoch_us({TIMESTAMP}))::DATE AS day, count(DISTINCT ip)
        FROM {records} GROUP BY day""",
    "quantile": f"""
        SELECT status, quantile_disc(try_cast(size AS BIGINT), 0.95)
        FROM {records} GROUP BY status""",
    "sessions": f"""
        WITH hits AS (SELECT ip, epoch({TIMESTAMP})::BIGINT AS time FROM {records}),
        pauses AS (
            SELECT *, time - lag(time) OVER (PARTITION BY ip ORDER BY time) AS pause FROM hits),
        numbered AS (
            SELECT *, count(*) FILTER (pause > 1800) OVER (PARTITION BY ip ORDER BY time) AS number
            FROM pauses)
        SELECT ip, min(time), max(time), count(*) FROM numbered GROUP BY ip, number""",
    # Taking the log for a table of words is quicker than any pattern.
    "raw": by_status(scan([*FIELDS[:4], "zone", *FIELDS[4:]], " ", '"', "\\")),
    "json": by_status(f"read_json([{paths}], format = 'newline_delimited')"),
    "csv": by_status(f"read_csv([{paths}])"),
    "daily": f"""
        SELECT make_timestamp(epoch_us({TIMESTAMP}))::DATE AS day, {TOTALS}, count(DISTINCT ip)
        FROM {records} GROUP BY day""",
    "traffic": f"SELECT ip, {TOTALS} FROM {records} GROUP BY ip",
    "pairs": f"SELECT ip, request, count(*) FROM {records} GROUP BY ip, request",
    "import": f"""
        SELECT hit.* FROM (SELECT regexp_extract(line, '{COMBINED}', {FIELDS}) AS hit FROM {lines})
        WHERE hit.ip <> ''""",
}

duckdb.connect(config={"threads": threads}).execute(
    f"COPY ({QUERIES[query]}) TO 'output' (FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '')"
)
