"""What must hold when the engine reads the formats: in any blocks, with any workers."""

import json
import os
import random
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from mr_importers import Csv, Syslog
from mr_predefined import PickMap
from mrcore import Derived, Importer, Job, Mapper, open_dataset
from support import MR, rows_of, write

TIMESTAMP = "2024-03-03T10:00:00.100000000Z"
PATTERN = r"^(?P<id>\d+) (?P<message>.*)"


def traces(count):
    """Records of one to four lines."""
    draw = random.Random(1)
    return [
        (str(id), "\n".join(["failed", *[f" at {'x' * draw.randrange(900)}"] * draw.randrange(4)]))
        for id in range(count)
    ]


def parts(line):
    return [(line[at : at + 300], at + 300 >= len(line)) for at in range(0, len(line), 300)]


def in_docker(line):
    entries = (
        {"log": t + "\n" * last, "stream": "stdout", "time": TIMESTAMP} for t, last in parts(line)
    )
    return list(map(json.dumps, entries))


WRAPPERS = {
    "": lambda line: [line],
    "docker": in_docker,
    "cri": lambda line: [f"{TIMESTAMP} stdout {'PF'[last]} {text}" for text, last in parts(line)],
    "compose": lambda line: [f"web-1  | {line}"],
    "syslog": lambda line: [f"Mar  3 10:00:00 h app: {line}"],
}


def picked(file, format, *fields, **settings):
    return rows_of(Job(mapper=PickMap(*fields), indir=file, format=format).run(**settings))


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrapped_records_of_several_lines_do_not_depend_on_workers(wrapper):
    records = traces(3500)
    lines = "\n".join(map(" ".join, records)).split("\n")
    file = write("app.log", [(part,) for line in lines for part in WRAPPERS[wrapper](line)])
    format = f"regex(pattern={PATTERN!r}, multiline=True, unwrap={wrapper!r})"
    for settings in ({"debug": True}, {"workers": 2}):
        rows = picked(file, format, "id", "message", **settings)
        assert [(id, text.replace(r"\n", " ").split()) for id, text in rows] == [
            (id, text.split()) for id, text in records
        ]


def test_syslogs_year_does_not_depend_on_workers_or_on_the_log_being_kept(command):
    moments = [datetime(2023, 12, 1) + timedelta(hours=hours) for hours in range(5000)]
    file = write("syslog", [(f"{moment:%b %e %T} h a: {'b' * 900}",) for moment in moments])
    os.utime(file, (0, moments[-1].timestamp()))
    days = [(f"{moment:%F}",) for moment in moments]
    assert picked(file, "syslog", "day", workers=2) == days
    assert command("import", "syslog", file, "-o", "logs").exit_code == 0
    file.unlink()
    assert picked("logs", None, "day", debug=True) == days
    assert tuple(open_dataset("logs").fields) == Syslog.fields


def test_a_syslog_dataset_with_no_years_still_has_times():
    names = (
        "priority",
        "timestamp",
        "host",
        "program",
        "pid",
        "msgid",
        "structured_data",
        "message",
    )
    options = {"encoding": "utf-8", "year": "2024", "timezone": "+01:00"}
    importer = {"name": "syslog", "distribution": "mrtoolkit", "options": options}
    schema = {"version": 1, "fields": [{"name": name} for name in names], "importer": importer}
    write("logs/_schema.json", json.dumps(schema))
    write("logs/_SUCCESS", "")
    write("logs/part-00000", [("", "Mar  3 10:00:00", "h", "a", "", "", "", "b")])
    assert picked("logs", None, "minute", debug=True) == [("2024-03-03T09:00+00:00",)]


def test_a_jobs_output_has_times_too():
    file = write("a.jsonl", '{"ts": 1709460930250}\n')
    Job(mapper=PickMap("ts"), indir=file, format="jsonl", outdir="out").run(debug=True)
    assert picked("out", None, "hour", tz="Asia/Tokyo", debug=True) == [("19",)]


def test_splunks_own_time_column():
    file = write("a.csv", "_time,timestamp\n2024-03-03T23:00:00.000-0200,none\n")
    assert picked(file, "csv", "day", since="2024-03-04", debug=True) == [("2024-03-04",)]


class Ticks(Importer):
    name = "ticks"
    fields = ("timestamp",)
    derived = [Derived("time", ("timestamp",), lambda text: int(text, 16))]

    def parse(self, line):
        return [line]


def test_an_importer_that_derives_only_time_gets_the_other_fields():
    assert picked(write("a.log", "65e44dc2\n"), Ticks(), "day", debug=True) == [("2024-03-03",)]


class Lengths(Mapper):
    fields = ("line",)
    emits = ("length", "tabs")

    def process(self, input, output):
        return len(input.line), input.line.count("\t")


def test_a_mapper_gets_text_as_it_is():
    job = Job(mapper=Lengths(), indir=write("a.txt", b"\n\ta\tb \\t\n\n"), format="text")
    assert rows_of(job.run(debug=True)) == [("0", "0"), ("7", "2"), ("0", "0")]


PEAK = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss has other units elsewhere")
@pytest.mark.parametrize(
    ("format", "top", "piece", "end", "status"),
    [
        ("jsonl", b'{"a": [', b"1,", b"1]}\n", 0),
        ("csv", b'a,b\n1,2\n3,"oops\n', b"4,5\n6,7\n", b'8,"ok"\n', 1),
        ("csv", b'a,b\n1,2\n3,"oops\n', b"4," + b"5" * 200 + b"\n", b'8,"ok"\n', 1),
    ],
    ids=["numbers", "short rows", "long rows"],
)
def test_one_huge_record_stays_within_the_memory_limit(format, top, piece, end, status):
    size = 5 << 20 if format == "jsonl" else 11 << 20
    file = write("huge", top + piece * (size // len(piece)) + end)
    words = ["import", format, file, "-o", "out", "--memory", "64M", "--workers", "1"]
    done = subprocess.run([sys.executable, "-c", PEAK, *MR, *words], capture_output=True, text=True)
    got, kilobytes = map(int, done.stdout.split())
    assert got == status, done.stderr[-500:]
    assert kilobytes / 1024 < 1.5 * 64 + 25 + 3 * size / 2**20


class Name(str):
    comparisons = 0
    __hash__ = str.__hash__

    def __eq__(self, other):
        Name.comparisons += 1
        return str.__eq__(self, other)


def test_the_work_for_a_wide_table_is_linear(imported):
    names = [Name(f"c{number}") for number in range(20_000)]
    result = imported(Csv(names), [",".join(names), *[",".join(["x"] * 20_000)] * 2])
    assert (len(result.rows), Name.comparisons < 50 * len(names)) == (2, True)
