"""`mr report` on odd inputs, and its care for files."""

import json
import os
from pathlib import Path

import pytest

from support import SAMPLE_LOG, log_line, mr, snapshot, write


def json_log(*records, name="access.jsonl"):
    return write(name, "".join(json.dumps(record) + "\n" for record in records))


def names(figures, table):
    return [row["name"] for row in figures["tables"][table]["rows"]]


def test_a_raw_log_a_dataset_and_a_pipe_agree(report, logs):
    figures = report(SAMPLE_LOG)
    assert figures["totals"]["requests"] == 1000
    assert report(logs) == figures
    mr(
        "report",
        "-",
        "--format",
        "apache-combined",
        "-o",
        "piped.json",
        input=SAMPLE_LOG.read_text(),
    )
    assert json.loads(Path("piped.json").read_bytes()) == figures


def test_what_the_logs_lack_is_left_out_with_the_reason(report):
    figures = report(json_log({"ip": "192.0.2.1", "path": "/a"}))
    assert figures["tables"].keys() == {"pages", "clients"}
    assert "status" in figures["left_out"]["missing"]
    assert "--geoip" in figures["left_out"]["countries"]
    assert (figures["totals"]["bytes"], figures["series"], figures["months"]) == (None, [], {})
    page = Path("report.html").read_text(encoding="utf-8")
    assert "The logs have no response sizes" in page
    assert "Requests with no time" in page


def test_a_log_that_is_not_of_the_web_is_refused(command):
    said = command(json_log({"level": "info"}), "-o", "report.html", status=2)
    assert "needs a web log" in said
    assert not os.path.exists("report.html")


@pytest.mark.parametrize("arguments", [["empty.log"], [SAMPLE_LOG, "--where", "status=999"]])
def test_no_requests(report, arguments):
    write("empty.log", b"")
    totals = report(*arguments)["totals"]
    assert (totals["requests"], totals["visitors"], totals["bytes"]) == (0, 0, 0)
    assert "no requests" in Path("report.html").read_text(encoding="utf-8")


def test_the_page_owns_up_to_lines_that_it_skipped(command, report):
    log = write("access.log", log_line() * 50 + "cut short\n")
    assert "--max-bad" in command(log, "--max-bad", 0, "-o", "report.html", status=1)
    assert not os.path.exists("report.html")
    assert report(log)["skipped"] == 1
    assert "could not be read" in Path("report.html").read_text(encoding="utf-8")


def test_sizes_and_durations_that_are_no_numbers_are_left_out_with_a_warning(command):
    values = [("5", "0.25"), ("7.0", "12ms"), ("1,000", "-1"), ("-", "-")]
    log = json_log(*({"path": "/", "result_size": size, "duration": s} for size, s in values))
    said = command(log, "-o", "report.json")
    totals = json.loads(Path("report.json").read_bytes())["totals"]
    assert (totals["requests"], totals["bytes"], totals["latency"]["p50"]) == (4, 12, 0.25)
    assert "not bytes, and are left out: 1." in said
    assert "not seconds, and are left out: 2." in said


def test_years_go_by_the_month(report):
    timestamps = ["2022-11-30T23:30:00Z", "2024-01-05T00:00:00Z", "soon"]
    figures = report(json_log(*({"ip": "a", "time": at} for at in timestamps)), "--tz", "+05:45")
    assert list(figures["months"]) == ["2022-12", "2024-01"]
    assert [point["requests"] for point in figures["series"]] == [1, *[0] * 12, 1]
    assert figures["totals"]["requests"] == 3


def test_the_hour_that_comes_twice_is_two_bars(report):
    timestamps = ["2024-10-27T00:30:00Z", "2024-10-27T01:30:00Z"]
    figures = report(
        json_log(*({"ip": "a", "time": at} for at in timestamps)), "--tz", "Europe/Paris"
    )
    assert [(point["period"][11:], point["visitors"]) for point in figures["series"]] == [
        ("02:00+02:00", 1),
        ("02:00+01:00", 1),
    ]
    assert figures["totals"]["visitors"] == 1


def test_the_sites_own_name_comes_from_the_log_or_the_user(report):
    hosts = ["www.example.com", "shop.example.net", "myexample.net"]
    log = json_log(
        *({"path": "/", "host": "Example.com:443", "referer": f"https://{h}/"} for h in hosts)
    )
    assert names(report(log), "referrers") == ["myexample.net", "shop.example.net"]
    assert names(report(log, "--site", "https://www.example.net/"), "referrers") == [
        "myexample.net"
    ]


def test_top_keeps_ties_in_order_of_name(report):
    log = write("access.log", "".join(log_line(f"/p{n:03}") for n in reversed(range(900))))
    assert names(report(log, "--top", 3), "pages") == ["/p000", "/p001", "/p002"]


@pytest.mark.parametrize(
    ("given", "target", "why"),
    [
        ("logs/a.json", "logs/a.json", "in the input"),
        ("logs/a.json", "symbolic.json", "in the input"),
        ("logs", "hard.json", "in the input"),
        ("logs/*", "logs/a.json", "in the input"),
        ("logs", "logs/report.html", "in the input"),
        ("logs", "report.txt", ".html or .json"),
        ("logs", "absent/report.html", "not a directory"),
        ("logs", "folder.html", "not a file"),
    ],
)
def test_targets_that_are_refused(command, given, target, why):
    log = json_log({"ip": "192.0.2.1"}, name="logs/a.json")
    os.symlink(log, "symbolic.json")
    os.link(log, "hard.json")
    os.mkdir("folder.html")
    before = snapshot(".")
    assert why in command(given, "-o", target, status=2)
    assert snapshot(".") == before


def test_an_earlier_report_is_replaced_whole_or_not_at_all(command, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    log, target = write("access.log", log_line()), write("report.html", "earlier")
    target.chmod(0o640)
    before = snapshot(".")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        assert "cannot write report.html: No space" in command(log, "-o", target, status=1)
    assert snapshot(".") == before
    command(log, "-o", target)
    assert target.read_bytes().endswith(b"</html>")
    assert target.stat().st_mode & 0o777 == 0o640
