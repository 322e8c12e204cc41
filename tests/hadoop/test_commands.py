"""The commands and the plugins' fields, on nodes in another zone and with no zone data."""

import json
import os
from datetime import datetime, timezone
from pathlib import Path

import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

from support import SAMPLE_LOG, mr, write

pytestmark = [pytest.mark.hadoop, pytest.mark.usefixtures("local_runner")]


@pytest.fixture
def abroad(bare_python):
    launcher = f'#!/bin/sh\nTZ=XYZ-13 PYTHONTZPATH= exec "{bare_python}" "$@"\n'
    write("abroad", launcher).chmod(0o755)
    return "--engine", "hadoop", "--python", os.path.abspath("abroad")


@pytest.fixture
def geoip():
    writer = MMDBWriter()
    writer.insert_network(IPSet(["192.0.2.0/24"]), {"country": {"iso_code": "DE"}})
    writer.to_db_file("geo.mmdb")
    return "--geoip", "geo.mmdb"


def summary(abroad, *arguments):
    local, remote = mr("summarize", *arguments), mr("summarize", *arguments, *abroad)
    assert remote.stdout == local.stdout
    return [line.split("\t") for line in remote.stdout.splitlines()]


def test_a_summary_by_derived_fields(abroad, geoip):
    rows = summary(
        abroad,
        *(SAMPLE_LOG, *geoip, "--tz", "America/New_York", "--since", "2024-03-01 12:00"),
        *("--where", "status<500", "--extract", r"path~^/(?P<section>\w+)", "--every", "1d"),
        *(
            word
            for key in ("day", "country", "bot", "browser", "section")
            for word in ("--by", key)
        ),
        *("n=Count", 'failed=Share("status>=400")', "--top", 2, "--per", "country"),
    )
    assert {row[2] for row in rows} == {"DE", ""}
    assert all(row[0] == f"{row[1]}T00:00-05:00" for row in rows)


def test_a_wrapped_multiline_syslog_over_new_year(abroad):
    lines = [
        "Dec 31 23:59:00 web1 app[1]: failed\n",
        "  in ",
        "two parts\n",
        "Jan  1 00:01:00 web1 app[1]: fine\n",
    ]
    wrapped = ({"log": line, "stream": "stdout", "time": "2020-01-01T00:00:00Z"} for line in lines)
    log = write("logs/app.json", "".join(f"{json.dumps(entry)}\n" for entry in wrapped))
    os.utime(log, (0, datetime(2022, 1, 2, tzinfo=timezone.utc).timestamp()))
    format = 'syslog(unwrap="docker", multiline=True, timezone="Europe/Paris")'
    rows = summary(
        abroad,
        *("logs", "--format", format, "--extract", "file~(?P<name>logs/.*)"),
        *("--by", "minute", "--by", "name", "--by", "message", "-D", "mapreduce.job.maps=4"),
    )
    assert rows == [
        ["2021-12-31T22:59+00:00", "logs/app.json", r"failed\n  in two parts", "1"],
        ["2021-12-31T23:01+00:00", "logs/app.json", "fine", "1"],
    ]


def test_a_report(abroad, geoip):
    command = ("report", SAMPLE_LOG, *geoip, "--tz", "Asia/Tokyo", "-o")
    mr(*command, "local.json")
    mr(*command, "remote.json", *abroad, "--reducers", 2)
    local, remote = (json.loads(Path(f"{name}.json").read_text()) for name in ("local", "remote"))
    assert remote == local
    assert remote["totals"]["requests"] == 1000


def test_an_applications_log_needs_no_options(abroad):
    records = (
        f"2024-03-03 10:{minute:02}:30,120 - shop - {level} - done\nTraceback:\n  line 7\n"
        for minute in range(10)
        for level in ("INFO", "INFO", "ERROR")
    )
    rows = summary(abroad, write("app.log", "".join(records)), "--by", "level", "--every", "5m")
    assert [row[1:] for row in rows] == [["ERROR", "5"], ["INFO", "10"]] * 2


def test_nodes_need_no_format_file(abroad):
    pattern = r"^(?P<level>[A-Z]+) (?P<url>\S+)(?P<message>.*)"
    write("shop.toml", f"format='regex'\nmultiline=true\npattern='{pattern}'\naliases.uri='url'")
    write("shop.log", "INFO /items/7\n more\nWARN /items/8\n")
    rows = summary(abroad, "shop.log", "--format", "shop.toml", "--by", "route")
    assert rows == [["/items/:id", "2"]]
