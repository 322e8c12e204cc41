"""Usage: matrix_polars.py FAMILY TASK THREADS FILE...  Writes the answer to `output`."""

import os
import sys

from matrix_fields import (
    APP_FIELDS,
    APP_PATTERN,
    FIELDS,
    LAST_DAY,
    SYSLOG_PATTERN,
    WEB_FIELDS,
    YEAR,
)

family, task, os.environ["POLARS_MAX_THREADS"], *files = sys.argv[1:]

import polars as pl  # noqa: E402 (it reads the number of threads as it loads)

fields = FIELDS[family]
key, line = pl.col(fields.key), pl.col("line")


def texts(columns):
    return dict.fromkeys(columns, pl.String)


def scan(columns, separator, quote=None):
    return pl.scan_csv(
        files, schema=texts(columns), separator=separator, has_header=False, quote_char=quote
    )


def matched(pattern):
    groups = scan(["line"], "\x01").select(line.str.extract_groups(pattern))
    return groups.unnest("line").drop_nulls("timestamp")


def raw_log():
    words = scan([*WEB_FIELDS[:4], "zone", *WEB_FIELDS[4:]], " ", '"')
    return words.with_columns((pl.col("dt_tm") + " " + pl.col("zone")).str.strip_chars("[]"))


def logfmt():
    plain = {name: line.str.extract(rf"{name}=(\S+)") for name in APP_FIELDS[:-1]}
    return scan(["line"], "\x01").select(**plain, message=line.str.extract('message="([^"]*)"'))


def docker():
    inner = pl.col("log").str.json_decode(pl.Struct(APP_TYPES))
    return pl.scan_ndjson(files, schema=texts(["log"])).select(inner).unnest("log")


APP_TYPES = texts(APP_FIELDS) | {"ms": pl.Int64}
records = {
    "raw": raw_log,
    "tsv": lambda: scan(WEB_FIELDS, "\t"),
    "parquet": lambda: pl.scan_parquet(files),
    "csv": lambda: pl.scan_csv(files, infer_schema=False),
    "jsonl": lambda: pl.scan_ndjson(files, schema=APP_TYPES),
    "logfmt": logfmt,
    "syslog": lambda: matched(SYSLOG_PATTERN),
    "multiline": lambda: matched(APP_PATTERN),
    "docker": docker,
}[family]()

if family == "syslog":
    time = (f"{YEAR} " + pl.col("timestamp")).str.to_datetime("%Y %b %e %H:%M:%S")
elif family == "parquet":
    time = pl.col("time")
elif "dt_tm" in fields.shown:
    time = pl.col("dt_tm").str.to_datetime("%d/%b/%Y:%H:%M:%S %z")
elif family == "multiline":
    time = pl.col("timestamp").str.to_datetime("%Y-%m-%d %H:%M:%S%.f")
else:
    time = pl.col("timestamp").str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ")
day = time.dt.date().alias("day")


def per_period(span, value):
    periods = records.group_by(period=time.dt.truncate(span)).agg(value)
    return periods.with_columns(pl.col("period").dt.strftime("%Y-%m-%dT%H:%M+00:00"))


def answer():
    number = pl.col(fields.number).cast(pl.Int64, strict=False)
    word = pl.col(fields.text).str.extract(fields.pattern)
    last_day = pl.lit(LAST_DAY).str.to_date()
    return {
        "count": records.group_by(key).len(),
        "filter": records.filter(key.cast(pl.String) == fields.rare).select(fields.shown),
        "series": per_period("1h", pl.len()),
        "distinct": records.group_by(key).agg(pl.col(fields.many).n_unique()),
        "quantile": records.group_by(key).agg(number.quantile(0.95, "equiprobable").cast(pl.Int64)),
        "extract": records.group_by(word).len(),
        "by-day": records.group_by(day).len(),
        "by-day-and-level": records.group_by(day, key).len(),
        "share": per_period("5m", (key.cast(pl.Int64) >= 500).mean()),
        "since": records.filter(day >= last_day).select(fields.shown),
    }[task]


if task == "export":
    records.select(fields.shown).sink_csv("output")
elif task == "as-parquet":
    records.select(fields.shown).sink_parquet("output")
elif task == "import":
    records.select(*fields.shown, day).collect().write_parquet("output", partition_by="day")
else:
    answer().collect().write_csv(
        "output", separator="\t", include_header=False, quote_style="never"
    )
