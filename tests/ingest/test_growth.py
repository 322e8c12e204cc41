"""However a log is cut into appends, the dataset is that of one import of the whole."""

import json
import os
import random
from calendar import timegm

import attrs
import pytest

from ingest.tools import append, grow, lines, mr, rejects, rows
from mrcore import Importer, Unparsable
from mrcore.registry.loading import CORE, Entry, Registry
from support import log_line, write


def docker(text, stream="stdout"):
    return json.dumps({"log": text, "stream": stream, "time": "2024-03-03T10:00:00Z"}) + "\n"


def cri(text, tag="F", stream="stdout"):
    return f"2024-03-03T10:00:00.000000000Z {stream} {tag} {text}\n"


WEB = [log_line(f"/{n}") for n in range(3)]
TRACES = "E one\n at a\n\n at b\nE two\nE two\n at a\n"
PATTERN = ("regex", "--pattern", "E (?P<message>.*)", "--multiline")
LOGS = {
    "multiline": (PATTERN, TRACES),
    "syslog": (
        ("syslog", "--year", 2023, "--multiline"),
        "Dec 31 23:59:59 h a: one\n at a\nJan  1 00:00:01 h a: two\n at a\n at b\n",
    ),
    "syslog by line": (
        ("syslog", "--year", 2023),
        "Dec 31 23:59:59 h a: one\njunk\nJan  1 00:00:01 h a: two\nJan  1 00:00:02 h a: 3\n",
    ),
    "docker": (
        ("docker",),
        docker("a") + docker("x", "stderr") + docker("b") + docker("y\n", "stderr") + docker("c\n"),
    ),
    "web in docker": (
        ("nginx", "--unwrap", "docker"),
        docker(WEB[0][:9]) + docker(WEB[0][9:]) + docker(WEB[1][:-13]) + docker(WEB[1][-13:]),
    ),
    "web in cri": (
        ("nginx", "--unwrap", "cri"),
        cri(WEB[0][:9], "P") + cri(WEB[0][9:30], "P") + cri(WEB[1][:-1], stream="stderr")
        + cri(WEB[0][30:-1]) + cri("junk") + cri(WEB[2][:-1]),
    ),
    "multiline in docker": (
        (*PATTERN, "--unwrap", "docker"),
        docker("E o") + "".join(map(docker, TRACES[3:].splitlines(True))),
    ),
    "csv": (("csv",), 'a,b\n1,x\n2,"y\nz"\n3\n4,w\n'),
    "json": (("json",), '[{"a": 1}, {"a": 2},\n{"a":\n3}, {"a": 4}\n]\n'),
    "text": (("text",), "one\tcell\n\n\ntwo\n"),
}  # fmt: skip


def assert_as_whole(format):
    mr("import", *format, "var/log", "-o", "whole", "--max-bad", 9)
    assert sorted(rows()) == sorted(rows(directory="whole"))
    assert sorted(rejects()) == sorted(rejects("whole"))
    assert rows()


@pytest.mark.parametrize("kind", LOGS)
def test_after_each_line(kind):
    format, text = LOGS[kind]
    for line in text.splitlines(True):
        grow("log", line)
        append(format=format)
    assert_as_whole(format)


@pytest.mark.parametrize("kind", LOGS)
def test_after_a_plain_import_that_ended_anywhere(kind):
    format, text = LOGS[kind]
    cut = random.Random(kind).randrange(text.index("\n") + 1, len(text))
    grow("log", text[:cut])
    mr("import", *format, "var", "-o", "logs", "--max-bad", 9)
    grow("log", text[cut:])
    append(format=format)
    assert_as_whole(format)


@pytest.mark.parametrize("cut", [9, -20, -13, -1], ids=["first", "reject", "record", "whole"])
def test_a_half_line_that_a_plain_import_took_gives_way_to_the_whole(cut):
    text = lines(1, 2, 3)
    grow("log", text[:cut])
    mr("import", "apache-combined", "var", "-o", "logs", "--max-bad", 1)
    grow("log", text[cut:])
    append()
    assert_as_whole(["apache-combined"])


@pytest.mark.parametrize("parts", ["tsv", "gzip", "parquet"])
def test_a_record_is_completed_behind_another_logs_and_after_a_rotation(parts):
    grow("log", "E zero\nE one\n")
    grow("other", "E one\nE three\n")
    append("--parts", parts, "--partition-by", "message", format=PATTERN)
    grow("log", " at a\n")
    os.rename("var/log", "var/log.1")
    append(format=PATTERN)
    assert sorted(rows()) == [["one"], ["one\\n at a"], ["three"], ["zero"]]


def test_a_long_log_whose_last_record_grows():
    grow("log", "".join(f"E {n}\n at {'x' * 100}\n" for n in range(3000)))
    append(format=PATTERN)
    grow("log", " at last\n")
    assert "\n1 record in" in append(format=PATTERN).stderr
    assert_as_whole(PATTERN)


@attrs.define(slots=False)
class Traces(Importer):
    """It looks ahead, and does not declare it."""

    name = "traces"
    fields = ("record",)
    engine: str = ""
    source: str = ""

    def read(self, lines):
        held = None
        for line in lines:
            if held is not None and line.startswith(" "):
                held += line
                continue
            if held is not None:
                yield self._item(held)
            held = line
        if held is not None:
            yield self._item(held)

    def _item(self, text):
        return Unparsable("bad") if text == "bad" else [self.engine + self.source + text]


@pytest.fixture
def _traces(monkeypatch):
    collect = Registry._collect

    def with_traces(self, kind, wanted):
        ours = [Entry(kind, "traces", Traces, CORE)] if kind == "importer" else []
        return collect(self, kind, wanted) + ours

    monkeypatch.setattr(Registry, "_collect", with_traces)


@pytest.mark.usefixtures("_traces")
def test_an_importer_that_looks_ahead():
    for line in ("a", "b", "bad", "c", " more", "d"):
        grow("log", line + "\n")
        append(format=["traces"])
    assert rows() == [["a"], ["b"], ["c more"], ["d"]]
    assert rejects() == [(3, "bad")]


@pytest.mark.usefixtures("_traces")
def test_an_importers_option_that_is_named_like_a_flag_of_ours():
    grow("log", "a\n")
    both = ("--engine", "v8", "--mr-engine", "local", "--source", "-", "--mr-source", "web")
    assert mr("import", "traces", "var", *both).stdout == "v8-a\n"


def test_the_limits_count_the_lines_that_a_stray_quote_takes_in():
    grow("log", "a,b\n1,x\n")
    append(format=["csv"])
    grow("log", '2,"oops\n' + "3,fine\n" * 1000 + '4,"ok"\n')
    for command in (["-o", "logs", "--append"], []):
        assert "--max-bad" in mr("import", "csv", "var", *command, "--max-bad", 1, status=1).stderr
        assert "1,002 of" in mr("import", "csv", "var", *command, status=1).stderr
    assert "1,002 unparsable" in append("--max-bad", 1002, format=["csv"]).stderr
    assert len(rejects()) == 1002


def append_syslog(name, timestamps, *options, modified):
    grow(name, "".join(f"{timestamp} host app: at {timestamp}\n" for timestamp in timestamps))
    os.utime(f"var/{name}", (timegm(modified),) * 2)
    append(format=["syslog", *options])


@pytest.mark.parametrize("year", [["--year", 2023], []], ids=["given", "by the file's date"])
def test_syslogs_year_follows_the_lines(year):
    append_syslog("log", [], *year, modified=(2023, 1, 1, 0, 0, 0))
    append_syslog("log", ["Jan  5 10:00:00"], *year, modified=(2023, 1, 6, 0, 0, 0))
    append_syslog(
        "log", ["Jul  1 10:00:00", "Dec 31 23:00:00"], *year, modified=(2023, 12, 31, 23, 0, 0)
    )
    append_syslog("log", ["Jan  1 01:00:00"], *year, modified=(2024, 1, 1, 1, 0, 0))
    os.rename("var/log", "var/log.1")
    append_syslog("log", ["Jan  2 01:00:00"], *year, modified=(2024, 1, 2, 1, 0, 0))
    append_syslog("log", ["Jan  3 01:00:00"], *year, modified=(2024, 1, 3, 1, 0, 0))
    days = ["2023-01-05", "2023-07-01", "2023-12-31", "2024-01-01", "2024-01-02", "2024-01-03"]
    assert rows("day") == [[day] for day in days]


def test_a_log_keeps_the_year_that_it_began_with():
    append_syslog("log", ["Dec 31 23:00:00"], "--year", 2023, modified=(2024, 1, 1, 0, 0, 0))
    append_syslog("log", ["Jan  1 01:00:00"], "--year", 2024, modified=(2024, 1, 2, 0, 0, 0))
    assert rows("day") == [["2023-12-31"], ["2024-01-01"]]


@pytest.mark.parametrize("rotated_before", [None, 1, 2, 3])
def test_syslogs_repeated_hour_follows_the_lines(rotated_before):
    for number, clock in enumerate(["02:10", "02:50", "02:05", "02:40", "03:01"]):
        if number == rotated_before:
            os.rename("var/log", "var/log.1")
        zone = ("--timezone", "Europe/Paris")
        append_syslog("log", [f"Oct 29 {clock}:00"], *zone, modified=(2023, 10, 29, 3, 0, 0))
    clocks = [time[11:16] for (time,) in rows("minute")]
    assert clocks == ["00:10", "00:50", "01:05", "01:40", "02:01"]


def test_a_stored_field_named_like_the_time_is_kept_as_it_is():
    write("var/log", "_time,n\n2024-03-03T10:00:00Z,1\n")
    append(format=["csv"])
    assert rows() == [["2024-03-03T10:00:00Z", "1"]]
