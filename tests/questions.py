"""SQLite's answers to the questions that the examples ask, from the raw sample log."""

import csv
import re
import sqlite3
from datetime import datetime
from functools import cache

from support import EXAMPLES, SAMPLE_LOG

QUANTILE = "MIN(CASE WHEN rank * 100 >= {} * total THEN size END)"
QUERIES = {
    "ip": "SELECT ip, COUNT(*) FROM hits GROUP BY 1",
    "ip_size": "SELECT ip, COALESCE(SUM(size), 0) FROM hits GROUP BY 1",
    "ip_result": "SELECT ip, status, COUNT(*) FROM hits GROUP BY 1, 2",
    "ip_ua": "SELECT ip || '|' || browser, COUNT(*), ip, browser FROM hits GROUP BY 1",
    "hour": "SELECT time / 3600 % 24, COUNT(*) FROM hits GROUP BY 1",
    "top_file": """SELECT target, COUNT(*) FROM hits WHERE method = 'GET'
        GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10""",
    "top_urls": "SELECT path, COUNT(*) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
    "visitors": "SELECT DATE(time, 'unixepoch'), COUNT(DISTINCT ip) FROM hits GROUP BY 1",
    "sessions": """
        WITH paused AS (
            SELECT ip, time, COALESCE(time - LAG(time) OVER w > 1800, 1) AS starts
            FROM hits WINDOW w AS (PARTITION BY ip ORDER BY time)
        ), numbered AS (
            SELECT ip, time, SUM(starts) OVER (PARTITION BY ip ORDER BY time) AS n FROM paused
        )
        SELECT ip, MIN(time), MAX(time), COUNT(*) FROM numbered GROUP BY ip, n""",
    "quantiles": f"""
        WITH ranked AS (
            SELECT section, size, COUNT(size) OVER (PARTITION BY section) AS total,
                ROW_NUMBER() OVER (PARTITION BY section ORDER BY size NULLS LAST) AS rank
            FROM hits
        )
        SELECT section, {QUANTILE.format(50)}, {QUANTILE.format(95)} FROM ranked GROUP BY 1""",
    "lookup_join": """SELECT status, meaning, COUNT(*) FROM hits
        LEFT JOIN statuses USING (status) GROUP BY 1, 2""",
    "large_join": "SELECT ip, path, plan FROM hits LEFT JOIN accounts ON ip = address",
}


def _hit(line):
    pattern = r'(\S+) .*?\[(.*?)\] "(\S+) (\S+) \S+" (\d+) (\S+) ".*?" "([^ "]*)'
    ip, timestamp, method, target, status, size, browser = re.match(pattern, line).groups()
    time = int(datetime.strptime(timestamp, "%d/%b/%Y:%H:%M:%S %z").timestamp())
    path = target.split("?")[0]
    section = path.split("/")[1] if path.count("/") > 1 else ""
    size = None if size == "-" else int(size)
    return ip, time, method, target, path, section, status, size, browser


@cache
def _tables():
    statuses = [line.split("\t") for line in (EXAMPLES / "statuses.tsv").read_text().splitlines()]
    return {
        "hits(ip, time, method, target, path, section, status, size, browser)": list(
            map(_hit, SAMPLE_LOG.read_text().splitlines())
        ),
        "statuses(status, meaning)": statuses,
        "accounts(account, plan, address)": list(
            csv.reader((EXAMPLES / "accounts.csv").read_text().splitlines()[1:])
        ),
    }


def answer(query):
    """The rows of a query, as sorted lines of TSV."""
    database = sqlite3.connect(":memory:")
    for table, rows in _tables().items():
        database.execute(f"CREATE TABLE {table}")
        database.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
    rows = database.execute(query).fetchall()
    database.close()
    return sorted("\t".join("" if value is None else str(value) for value in row) for row in rows)
