"""Usage: matrix_duckdb.py FAMILY TASK THREADS FILE...  Writes the answer to `output`."""

import sys

import duckdb
from matrix_fields import (
    APP_FIELDS,
    APP_PATTERN,
    FIELDS,
    LAST_DAY,
    SYSLOG_PATTERN,
    WEB_FIELDS,
    YEAR,
)

family, task, threads, *files = sys.argv[1:]
paths = ", ".join("'" + name.replace("'", "''") + "'" for name in files)
fields = FIELDS[family]


def scan(columns, delimiter, quote="", escape=""):
    types = dict.fromkeys(columns, "VARCHAR")
    return f"""read_csv([{paths}], columns = {types}, delim = '{delimiter}',
        auto_detect = false, header = false, quote = '{quote}', escape = '{escape}')"""


def json_lines(columns):
    types = dict.fromkeys(columns, "VARCHAR")
    return f"read_json([{paths}], format = 'newline_delimited', columns = {types})"


def matched(pattern, names):
    return f"""(SELECT found.* FROM (
        SELECT regexp_extract(line, '{pattern}', {list(names)}) AS found FROM {LINES})
        WHERE found.timestamp <> '')"""


def raw_log():
    """Take the log for a table of words, which is quicker than any pattern."""
    words = scan([*WEB_FIELDS[:4], "zone", *WEB_FIELDS[4:]], " ", '"', "\\")
    return f"(SELECT * REPLACE (dt_tm[2:] || ' ' || zone[:-2] AS dt_tm) FROM {words})"


def logfmt():
    """Take each key with a pattern of its own, so that only those of the question are run."""
    plain = [rf"""regexp_extract(line, '{name}=(\S+)', 1) AS "{name}" """ for name in APP_FIELDS]
    message = """regexp_extract(line, 'message="([^"]*)"', 1) AS message"""
    return f"(SELECT {', '.join([*plain[:-1], message])} FROM {LINES})"


def docker():
    keys = ", ".join(f"""log ->> '{name}' AS "{name}" """ for name in APP_FIELDS)
    return f"(SELECT {keys} FROM {json_lines(['log'])})"


LINES = scan(["line"], "\x01")
records = {
    "raw": raw_log(),
    "tsv": scan(WEB_FIELDS, "\t"),
    "parquet": f"read_parquet([{paths}])",
    "csv": f"read_csv([{paths}], all_varchar = true)",
    "jsonl": json_lines(APP_FIELDS),
    "logfmt": logfmt(),
    "syslog": matched(SYSLOG_PATTERN, FIELDS["syslog"].shown),
    "multiline": matched(APP_PATTERN, APP_FIELDS),
    "docker": docker(),
}[family]

if family == "syslog":
    time = f"strptime('{YEAR} ' || timestamp, '%Y %b %d %H:%M:%S')"
elif family == "parquet":
    time = "make_timestamp(epoch_us(time))"
elif "dt_tm" in fields.shown:
    time = "make_timestamp(epoch_us(strptime(dt_tm, '%d/%b/%Y:%H:%M:%S %z')))"
else:
    time = "timestamp::TIMESTAMP"


def per_period(span, value):
    return f"""SELECT strftime(period, '%Y-%m-%dT%H:%M+00:00'), value FROM (
        SELECT time_bucket(INTERVAL '{span}', {time}) AS period, {value} AS value
        FROM {records} GROUP BY period)"""


shown = ", ".join(f'"{name}"' for name in fields.shown)
key = fields.key
TSV = "FORMAT csv, DELIMITER '\t', HEADER false, QUOTE ''"
query, options = {
    "count": (f"SELECT {key}, count(*) FROM {records} GROUP BY ALL", TSV),
    "filter": (f"SELECT {shown} FROM {records} WHERE {key} = '{fields.rare}'", TSV),
    "series": (per_period("1 hour", "count(*)"), TSV),
    "distinct": (f'SELECT {key}, count(DISTINCT "{fields.many}") FROM {records} GROUP BY ALL', TSV),
    "quantile": (
        f"""SELECT {key}, quantile_disc(try_cast({fields.number} AS BIGINT), 0.95)
        FROM {records} GROUP BY ALL""",
        TSV,
    ),
    "extract": (
        f"""SELECT regexp_extract({fields.text}, '{fields.pattern}', 1), count(*)
        FROM {records} GROUP BY ALL""",
        TSV,
    ),
    "export": (f"SELECT {shown} FROM {records}", "FORMAT csv"),
    "by-day": (f"SELECT ({time})::DATE, count(*) FROM {records} GROUP BY ALL", TSV),
    "by-day-and-level": (
        f"SELECT ({time})::DATE, {key}, count(*) FROM {records} GROUP BY ALL",
        TSV,
    ),
    "share": (per_period("5 minutes", "avg((status::INTEGER >= 500)::INTEGER)"), TSV),
    "since": (f"SELECT {shown} FROM {records} WHERE {time} >= '{LAST_DAY}'", TSV),
    "as-parquet": (f"SELECT {shown} FROM {records}", "FORMAT parquet"),
    "import": (
        f"SELECT {shown}, ({time})::DATE AS day FROM {records}",
        "FORMAT parquet, PARTITION_BY day",
    ),
}[task]

duckdb.connect(config={"threads": threads}).execute(f"COPY ({query}) TO 'output' ({options})")
