"""Usage: polars_queries.py QUERY THREADS FILE...  Writes TSV to the file `output`."""

import os
import sys

query, os.environ["POLARS_MAX_THREADS"], *files = sys.argv[1:]

import polars as pl  # noqa: E402 (it reads the number of threads as it loads)

FIELDS = ["ip", "client", "user_id", "dt_tm", "request", "status", "size", "referer", "ua"]
TIMESTAMP = pl.col("dt_tm").str.to_datetime("%d/%b/%Y:%H:%M:%S %z")
SIZE = pl.col("size").cast(pl.Int64, strict=False)
TOTALS = [pl.len(), SIZE.sum().alias("sum"), SIZE.max().alias("max")]


def scan(columns=FIELDS, separator="\t", quote=None):
    schema = dict.fromkeys(columns, pl.String)
    return pl.scan_csv(
        files, schema=schema, separator=separator, has_header=False, quote_char=quote
    )


def top_file(records):
    paths = records.select(path=pl.col("request").str.extract(r"GET\s+(\S+)\s")).drop_nulls()
    return paths.group_by("path").len().sort("len", "path", descending=[True, False]).head(10)


def by_status(records):
    return records.group_by("status").len()


def quantile():
    sizes = SIZE.quantile(0.95, "equiprobable")
    return scan().group_by("status").agg(sizes.cast(pl.Int64))


def sessions():
    ip, time = pl.col("ip"), pl.col("time")
    hits = scan().select(ip, time=TIMESTAMP.dt.epoch("s")).sort(ip, time)
    starts = ((ip != ip.shift()) | (time.diff() > 1800)).fill_null(True)
    visits = hits.group_by(number=starts.cum_sum())
    return visits.agg(ip.first(), start=time.min(), end=time.max(), hits=pl.len()).drop("number")


QUERIES = {
    "top-file": lambda: top_file(scan()),
    "parquet": lambda: top_file(pl.scan_parquet(files)),
    "by-ip": lambda: scan().group_by("ip").len(),
    "visitors": lambda: scan().group_by(day=TIMESTAMP.dt.date()).agg(pl.col("ip").n_unique()),
    "quantile": quantile,
    "sessions": sessions,
    "raw": lambda: by_status(scan([*FIELDS[:4], "zone", *FIELDS[4:]], " ", '"')),
    "json": lambda: by_status(pl.scan_ndjson(files)),
    "csv": lambda: by_status(pl.scan_csv(files)),
    "daily": lambda: scan().group_by(day=TIMESTAMP.dt.date()).agg(*TOTALS, pl.col("ip").n_unique()),
    "traffic": lambda: scan().group_by("ip").agg(*TOTALS),
    "pairs": lambda: scan().group_by("ip", "request").len(),
}

answer = QUERIES[query]().collect()
answer.write_csv("output", separator="\t", include_header=False, quote_style="never")
