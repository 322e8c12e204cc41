"""Which log a file is: no line is lost or doubled, and an ambiguity is told with the way out."""

import gzip
import os
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from ingest.tools import append, as_first_released, grow, imported, lines, mr, rows
from mr_ingest.logs.files import is_rotated_from
from support import log_line, snapshot, write

EDITS = {
    "line 1 deleted": lambda old: old[1:],
    "line 3 deleted": lambda old: old[:2] + old[3:],
    "line 20 deleted": lambda old: old[:19] + old[20:],
    "ten cut": lambda old: old[10:],
    "a line put first": lambda old: [old[0].replace("0", "7", 1), *old],
    "every third deleted": lambda old: [line for n, line in enumerate(old) if n % 3],
    "the last lines deleted": lambda old: old[:-3],
}
DEEP_EDITS = {"thirty cut": lambda old: old[30:], "all but two cut": lambda old: old[-2:]}
TEXTS = {
    "apache-combined": lines(*range(45)),
    "text": "".join(f"item {n} of the stock, with no time\n" for n in range(45)),
}


@pytest.mark.parametrize("format", TEXTS)
@pytest.mark.parametrize("edit", EDITS | DEEP_EDITS)
def test_an_edited_log_is_refused(edit, format):
    old = TEXTS[format].splitlines(True)
    grow("log", "".join(old[:40]))
    append(format=[format])
    before = snapshot("logs")
    write("var/log", "".join((EDITS | DEEP_EDITS)[edit](old[:40]) + old[40:]).encode())
    refused = append(format=[format], status=1).stderr
    assert "edited" in refused
    assert "--source" in refused
    assert snapshot("logs") == before


@pytest.mark.parametrize("edit", EDITS)
def test_so_is_one_that_the_first_release_took(edit):
    as_first_released("web")
    grow("log", "".join(EDITS[edit](lines(*range(40)).splitlines(True))))
    assert "edited" in append(status=1).stderr


TIMESTAMPS = {
    "apache": "[%d/%b/%Y:%H:%M:%S +0000]",
    "iso": "%Y-%m-%dT%H:%M:%SZ",
    "w3c": "%Y-%m-%d\t%H:%M:%S",
    "syslog": "%b %e %H:%M:%S",
    "epoch": "%s000",
}


def visits(count, timestamp=TIMESTAMPS["apache"], address="192.0.2.1", day=1, step=7):
    times = (datetime(2024, 3, day) + timedelta(seconds=n * step) for n in range(count))
    return [f"{address} {time:{timestamp}} /page/{n}\n" for n, time in enumerate(times)]


def save(lines, name="log"):
    write(f"var/{name}", "".join(lines).encode())


@pytest.mark.parametrize("first", [["--append"], []], ids=["appended", "imported"])
@pytest.mark.parametrize("count", [100, 30_000])
@pytest.mark.parametrize("timestamp", [TIMESTAMPS["apache"], "no time"])
def test_a_log_that_lost_both_ends_is_refused(timestamp, count, first):
    save(old := visits(count, timestamp))
    mr("import", "text", "var", "-o", "logs", *first)
    save([*old[count // 5 : -20], "a new line\n"])
    assert "edited" in append(format=["text"], status=1).stderr


def test_so_is_one_of_which_only_a_third_is_left():
    save(old := visits(3000))
    append(format=["text"])
    save(old[1000:2000])
    assert "edited" in append(format=["text"], status=1).stderr


@pytest.mark.parametrize("backup", [False, True])
@pytest.mark.parametrize(("count", "step"), [(5, 7), (3000, 0.01)], ids=["quiet", "busy"])
@pytest.mark.parametrize("timestamp", TIMESTAMPS.values(), ids=TIMESTAMPS)
def test_a_log_with_every_line_changed_is_refused(timestamp, count, step, backup):
    save(visits(count, timestamp, step=step))
    append(format=["text"])
    if backup:
        os.rename("var/log", "var/log.bak")
    save(visits(count + 3, timestamp, "masked", step=step))
    assert "edited" in append(format=["text"], status=1).stderr
    assert len(rows()) == count


def test_one_that_has_also_lost_lines_is_warned_of():
    save(visits(200))
    append(format=["text"])
    save(visits(200, address="masked")[5:])
    assert "covers the same time" in append(format=["text"]).stderr


@pytest.mark.parametrize("timestamp", [*TIMESTAMPS.values(), "%H:%M:%S"])
def test_the_same_times_on_another_day_or_server_are_not_ambiguous(timestamp):
    for day in (1, 2):
        for server in "ab":
            save(visits(100, timestamp, f"{server}{day}", day), server)
        assert "--source" not in append(format=["text"]).stderr
    assert len(rows()) == 400


def test_an_editors_backup_does_not_hide_the_edit():
    grow("log", lines(*range(40)))
    append()
    os.rename("var/log", "var/log.bak")
    grow("log", lines(*range(3, 41)))
    assert "edited" in append(status=1).stderr


def test_a_log_cut_to_its_last_line_is_ambiguous():
    grow("log", lines(*range(40)))
    append()
    write("var/log", lines(39, 40))
    assert "--source" in append().stderr


@pytest.mark.parametrize("own", [(1, 5), (5, 1), (30, 3), (3, 3)])
def test_two_servers_that_start_with_the_same_health_checks(own):
    logs = {
        name: [*range(20), *range(at, at + n)]
        for name, at, n in (("a", 100, own[0]), ("b", 200, own[1]))
    }
    for name, numbers in logs.items():
        grow(name, lines(*numbers))
    assert "--source" in append().stderr
    grow("b", lines(300))
    append()
    assert imported() == sorted([*logs["a"], *logs["b"], 300])


@pytest.mark.parametrize("own", [1, 30])
def test_the_same_in_two_runs(own):
    grow("a", lines(*range(20), *range(100, 110)))
    grow("b", lines(*range(20), *range(200, 200 + own)))
    append(files=["var/a"])
    assert "--source" in append(files=["var/b"], status=1).stderr
    for _ in range(2):
        append("--source", "b", files=["var/b"])
        append(files=["var/a"])
    assert imported() == sorted([*range(20), *range(20), *range(100, 110), *range(200, 200 + own)])


@pytest.mark.parametrize("names", [("mon.csv", "tue.csv"), ("1/day", "2/day"), ("d.1.c", "d.2.c")])
@pytest.mark.parametrize("more", ["", "2,y\n"])
def test_a_file_that_begins_with_one_of_another_name(names, more):
    grow(names[0], "a,b\n1,x\n")
    grow(names[1], "a,b\n1,x\n" + more)
    append(format=["csv"], files=[f"var/{names[0]}"])
    assert "--source" in append(format=["csv"], files=[f"var/{names[1]}"]).stderr
    shutil.rmtree("logs")
    for name in names:
        append("--source", name, format=["csv"], files=[f"var/{name}"])
    assert len(rows()) == 2 + bool(more)


def test_a_source_that_is_new_for_an_old_log_is_warned_of():
    grow("log", lines(1, 2))
    mr("import", "apache-combined", "var", "-o", "logs", "--source", "web1")
    assert append("--source", "web1").stderr.startswith("0 records in")
    assert "imported with --source web1" in append().stderr
    assert imported() == [1, 1, 2, 2]


def test_a_last_line_with_no_newline_is_said_to_wait():
    grow("table", "a,b\n1,x\n2,y")
    assert "last line of var/table has no newline" in append(format=["csv"]).stderr
    grow("table", "\n")
    assert "newline" not in append(format=["csv"]).stderr
    assert rows() == [["1", "x"], ["2", "y"]]


def test_so_is_an_only_line():
    grow("array", '[{"a": 1}]')
    assert "last line of var/array has no newline" in append(format=["json"]).stderr
    grow("array", "\n")
    append(format=["json"])
    assert rows() == [["1"]]


BANNER = "".join(f"* line {n} of a banner\n" for n in range(20))
TRACE = "".join(f"\tat frame{n}\n" for n in range(20))
DAYS = {
    "banner": lambda day: BANNER + lines(*range(day * 10, day * 10 + 6)),
    "stack trace": lambda day: lines(*range(day * 10, day * 10 + 6)) + TRACE,
    "load test": lambda day: lines(100 + day) + "".join(log_line(f"/{n % 5}") for n in range(50)),
}


@pytest.mark.parametrize("keeps", [True, False], ids=["rotated", "replaced"])
@pytest.mark.parametrize("kind", DAYS)
def test_lines_that_every_days_log_has_stop_no_cron_job(kind, keeps):
    for day in range(3):
        write("var/log", DAYS[kind](day).encode())
        assert "--source" not in append(format=["text"]).stderr
        if keeps:
            os.rename("var/log", f"var/log-2024030{day}")
    assert len(rows()) == "".join(map(DAYS[kind], range(3))).count("\n")


def test_nor_does_a_long_header():
    for day in range(3):
        write("var/table", f"{BANNER}a,b\n{day},x\n".encode())
        assert "--source" not in append(format=["csv", "--skip-lines", 20]).stderr
    assert len(rows()) == 3


def test_a_rotated_copy_that_lacks_the_last_lines_stops_no_cron_job():
    grow("log", lines(*range(40)))
    append()
    write("var/log.1.gz", gzip.compress(lines(*range(39)).encode()))
    write("var/log", lines(40))
    assert "last lines cannot be checked" in append().stderr
    assert imported() == list(range(41))


def test_an_archive_that_is_not_made_from_the_file_beside_it_is_not_passed_over():
    grow("log", lines(1, 2))
    write("var/log.gz", gzip.compress(lines(*range(100, 300)).encode())[:-200])
    assert "var/log.gz is truncated" in append(status=1).stderr
    assert not Path("logs").exists()


@pytest.mark.parametrize(
    ("name", "earlier", "expected"),
    [
        ("app.log.2.gz", "app.log", True),
        ("app.log.2.gz", "app.log.1", True),
        ("app-2024-03-01.log", "app.log", True),
        ("web2.log", "web1.log", False),
        ("web-2.log", "web-1.log", False),
        ("2024-03-02.csv", "2024-03-01.csv", False),
        ("b/app.log", "a/app.log", False),
    ],
)
def test_the_names_that_rotation_gives(name, earlier, expected):
    assert is_rotated_from(name, earlier) is expected


def test_an_overlong_line_is_refused_with_its_files_name():
    grow("log", lines(1) + "x" * (17 << 20) + "\n")
    assert "var/log: the record is longer" in append(format=["text"], status=1).stderr
