"""A made-up site whose every field is known beforehand, and a way to report on it."""

import csv
import json
import random
from datetime import datetime, timezone
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest
from click.testing import CliRunner
from mmdb_writer import MMDBWriter
from netaddr import IPSet

from mrcore.cli.app import cli
from support import mr

FORMAT = """apache(log_format='%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i" %D')"""
COUNTRIES = {"192.0.2": "DE", "198.51.100": "JP", "203.0.113": None}
AGENTS = {
    "Mozilla/5.0 (Windows NT 10.0; rv:123.0) Gecko/20100101 Firefox/123.0":
        "Firefox,Windows,desktop",
    "Mozilla/5.0 (Android 14; Mobile; rv:123.0) Gecko/123.0 Firefox/123.0":
        "Firefox Mobile,Android,mobile",
    "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)":
        "Googlebot,Other,bot",
    "curl/8.5.0": "curl,Other,bot",
    "-": ",,",
}  # fmt: skip
# From 20 January to 9 April 2024, which holds a change of New York's clocks.
START, DAYS = 1_705_750_000, 80


def made_up_request(chance):
    number = int(300 ** chance.random())
    path, route, asset = chance.choice(
        [
            (f"/docs/page-{number}.html", f"/docs/page-{number}.html", False),
            (f"/orders/{number}", "/orders/:id", False),
            (f"/img/p{number}.png", f"/img/p{number}.png", True),
        ]
    )
    outside = [None, f"site{number}.example.org"]
    site = chance.choice(["example.com"] * (9 if asset else 2) + outside)
    network, agent = chance.choice(list(COUNTRIES)), chance.choice(list(AGENTS))
    day = chance.choice([day for day in range(DAYS) if day % 9 != 4])
    return {
        "at": START + day * 86400 + chance.randrange(86400),
        "ip": f"{network}.{int(250 ** chance.random())}",
        "country": COUNTRIES[network],
        "path": path,
        "route": route,
        "asset": asset,
        "status": chance.choice([200] * 9 + [206, 301, 304, 403, 404, 404, 500, 503]),
        "size": chance.choice([None, chance.randrange(10**10)]),
        "site": site,
        "agent": agent,
        **dict(zip(("browser", "os", "device"), AGENTS[agent].split(","), strict=True)),
        "micros": chance.randrange(10**7) if "orders" in path else chance.randrange(999) * 1000,
    }


def line(request):
    timestamp = datetime.fromtimestamp(request["at"], timezone.utc).strftime("%d/%b/%Y:%H:%M:%S %z")
    referer = (
        f"https://{'www.' * (request['at'] % 2)}{request['site']}/" if request["site"] else "-"
    )
    return (
        f'{request["ip"]} - - [{timestamp}] "GET {request["path"]}?v={request["at"] % 3} HTTP/1.1"'
        f' {request["status"]} {request["size"] or "-"} "{referer}" "{request["agent"]}"'
        f" {request['micros']}\n"
    )


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Its logs, the arguments that read them, and the same requests as DuckDB's `requests`."""
    home, chance = tmp_path_factory.mktemp("site"), random.Random(13)
    requests = [made_up_request(chance) for _ in range(4000)]
    logs = [home / f"access.log.{number}" for number in range(3)]
    for number, log in enumerate(logs):
        log.write_text("".join(map(line, requests[number::3])))
    with open(home / "requests.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, requests[0])
        writer.writeheader()
        writer.writerows(requests)
    database = duckdb.connect()
    database.read_csv(str(home / "requests.csv")).create("requests")
    geoip = MMDBWriter()
    for network, code in COUNTRIES.items():
        if code:
            geoip.insert_network(IPSet([f"{network}.0/24"]), {"country": {"iso_code": code}})
    geoip.to_db_file(str(home / "geo.mmdb"))
    options = ["--format", FORMAT, "--geoip", home / "geo.mmdb"]
    return SimpleNamespace(logs=logs, arguments=[*logs, *options], database=database)


@pytest.fixture(scope="session")
def site_report(site):
    """The whole site's page and figures, made by two workers."""
    page, figures = (site.logs[0].with_name(f"site.{kind}") for kind in ("html", "json"))
    mr(
        "report",
        *site.arguments,
        "--tz",
        "America/New_York",
        "--workers",
        2,
        "-o",
        page,
        "-o",
        figures,
    )
    return SimpleNamespace(page=page.read_bytes(), figures=json.loads(figures.read_bytes()))


@pytest.fixture
def command():
    """Run `mr report` in this process, and return what it said."""

    def run(*arguments, status=0):
        words = ["report", "--workers", "1", *map(str, arguments)]
        done = CliRunner().invoke(cli, words, catch_exceptions=False)
        assert (done.exit_code, done.stdout) == (status, ""), done.stderr
        return done.stderr

    return run


@pytest.fixture
def report(command):
    """Write report.html, and return its figures."""

    def run(*arguments):
        command(*arguments, "-o", "report.json", "-o", "report.html")
        return json.loads(Path("report.json").read_bytes())

    return run
