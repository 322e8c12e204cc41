"""Features that are used together: several inputs, late keys, and tables written day by day."""

import json
from pathlib import Path

import duckdb
import pytest

from support import write

WEB = '1.1.1.1 - - [01/Mar/2024:10:00:00 +0000] "GET /a HTTP/1.1" 200 100 "-" "curl/8"\n'


def json_lines(name, *records):
    return write(name, "".join(f"{json.dumps(record)}\n" for record in records))


def test_fail_if_empty_looks_at_each_named_path(ask):
    json_lines("a.log", {"user": "x"}, {"user": "y"})
    json_lines("b.log", {"user": "y"})
    write("none.log", "")
    ask("import", "jsonl", "b.log", "-o", "dataset", "--parts", "parquet")
    question = ["summarize", "--by", "user", "--fail-if-empty"]
    for other in ("b.log", "dataset", "none.log"):
        failed = ask(*question, "a.log", other, "--where", "user=x", status=3)
        assert f"no record of {other} is left" in failed.stderr
    assert ask(*question, "a.log", "b.log", "dataset", "--where", "user=y").stdout == "y\t3\n"
    # A glob is one path, and a file that two paths name counts for both.
    assert ask(*question, "*.log", "./a.log", "--where", "user=x").stdout == "x\t1\n"


def test_fail_if_empty_passes_over_skipped_files(ask):
    paths = write("web.log", WEB), write("notes.txt", "Nothing to see\n")
    assert ask("summarize", *paths, "--by", "status", "--skip-unknown", "--fail-if-empty").stdout


def test_let_takes_a_field_that_one_format_lacks_as_missing(ask):
    paths = write("web.log", WEB), json_lines("app.log", {"level": "info"})
    for expression, expected in [
        ("level if status is missing else status", "200\t1\ninfo\t1\n"),
        ("'app' if status is missing else 'web'", "app\t1\nweb\t1\n"),
    ]:
        done = ask("summarize", *paths, "--let", f"kind={expression}", "--by", "kind")
        assert done.stdout == expected
        assert "'status' in" in done.stderr


@pytest.mark.parametrize(
    ("key", "options"), [("ts", []), ("created", ["--format", "jsonl(time_field='created')"])]
)
def test_the_key_of_the_time_may_appear_late(ask, key, options):
    log = json_lines("late.log", *[{"n": 1}] * 3000, {"n": 2, key: "2024-03-01T10:00:00Z"})
    assert ask("summarize", log, *options, "--by", "day").stdout == "\t3000\n2024-03-01\t1\n"
    assert ask("summarize", log, *options, "--since", "2024-03-01").stdout == "1\n"


def test_a_long_log_with_no_time_is_still_refused(ask):
    log = json_lines("timeless.log", *[{"n": 1}] * 3000, {"other": 2})
    assert "time_field" in ask("summarize", log, "--since", "2024-03-01", status=2).stderr


def write_day(ask, day, *options, status=0, **values):
    log = json_lines("day.log", {"ts": f"2024-03-0{day}T10:00:00Z", **values})
    keys = [word for key in ("day", *values) for word in ("--by", key)]
    table = ["-o", "table", "--parts", "parquet", "--partition-by", "day", "--replace-partitions"]
    return ask("summarize", log, *keys, *table, *options, status=status)


def test_a_column_that_is_empty_on_the_first_day_gets_its_type_later(ask):
    write_day(ask, 1, n="-", ok="", word="", late="")
    write_day(ask, 2, n="5", ok="true", word="a", late="")
    write_day(ask, 3, n="", ok="", word="7", late="1.5")
    assert duckdb.sql(
        "select n, ok, word, late from 'table/*/*.parquet' order by day"
    ).fetchall() == [
        (None, None, "", None),
        (5, True, "a", None),
        (None, None, "7", 1.5),
    ]
    shown = ask("show", "table", "--fields", "n,ok,word,late", "--as", "tsv").stdout
    assert shown == "-\t\t\t\n5\ttrue\ta\t\n\t\t7\t1.5\n"


def test_a_dry_run_checks_that_the_run_fits_its_table(ask):
    write_day(ask, 1, n="1")
    write_day(ask, 2, "--dry-run", n="1")
    assert "cannot be replaced" in write_day(ask, 2, "--dry-run", other="1", status=1).stderr


@pytest.mark.parametrize(
    "words",
    [
        ["summarize", "--by", "nope"],
        ["summarize", "n=Sum('nope')"],
        ["summarize", "--where", "nope=1"],
        ["summarize", "--let", "x=nope+1", "--by", "x"],
        ["show", "--fields", "nope"],
        ["show", "--sort", "nope"],
        ["show", "--extract", "nope~(?P<x>.)"],
    ],
)
def test_an_error_names_no_mapper_that_the_user_did_not(ask, words):
    message = ask(*words, write("web.log", WEB), status=2).stderr
    assert "nope" in message
    assert not any(name in message for name in ("PickMap", "_Pick", "_Needed"))


def test_a_series_of_objects_gets_no_warning(ask):
    done = ask("summarize", write("series.json", '{\n"a": 1,\n"b": 2\n}\n{"a": 2}{"a": 3}'))
    assert done.stdout == "3\n"
    assert "warning" not in done.stderr


@pytest.mark.parametrize("encoding", ["tsv", "gzip", "parquet"])
def test_repair_keeps_the_true_text_or_says_that_it_cannot(ask, encoding):
    log = json_lines("app.log", {"text": "a\nb"})
    ask("import", "jsonl", log, "-o", "logs", "--parts", encoding)
    manifest = Path("logs/_schema.json")
    manifest.write_text(manifest.read_text()[:-10])
    report = ask("repair", "logs", "--write").stdout
    if encoding == "parquet":
        assert json.loads(ask("show", "logs", "--as", "jsonl").stdout) == {"text": "a\nb"}
    assert ("escapes: part-" in report) == (encoding != "parquet")


@pytest.mark.parametrize(
    ("every", "days", "inside", "after"),
    [
        (["1w"], [5, 12], "2024-03-10", "2024-03-11"),
        (["1w"], [5], "2024-03-10", "2024-03-11"),
        (["1d", "--tz", "America/New_York"], [5, 6], "2024-03-06T04:00Z", "2024-03-06T05:00Z"),
    ],
)
def test_prune_keeps_a_period_until_it_is_over(ask, every, days, inside, after):
    log = json_lines("a.log", *({"ts": f"2024-03-{day:02}T12:00:00Z"} for day in days))
    ask("summarize", log, "--every", *every, "-o", "table", "--partition-by", "period")
    assert "removed 0 of" in ask("prune", "table", "--before", inside).stderr
    assert "removed 1 of" in ask("prune", "table", "--before", after).stderr


RENAMED = [
    {"ts": "2024-03-04T00:00:01Z", "lvl": "info", "msg": "one 1"},
    {"timestamp": "2024-03-05T00:00:02Z", "level": "error", "message": "two 2"},
    {"time": "2024-03-06T00:00:03Z", "severity": "notice", "MESSAGE": "three 3"},
]
STORAGE = [[], ["--parts", "parquet", "--partition-by", "level"], ["--partition-by", "day"]]


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_a_field_under_several_names_is_one_field_raw_and_imported(ask, table, format, storage):
    if format == "jsonl":
        json_lines("logs/a", *RENAMED)
    else:
        for number, record in enumerate(RENAMED):
            write(f"logs/{number}", f"{','.join(record)}\n{','.join(record.values())}\n")
    ask("import", format, "logs", "-o", "data", *storage)
    expected = {
        "day": ["2024-03-04", "2024-03-05", "2024-03-06"],
        "level": ["info", "error", "notice"],
        "severity": ["info", "err", "notice"],
        "message": ["one 1", "two 2", "three 3"],
        "pattern": ["one *", "two *", "three *"],
    }
    for input in (["logs", "--format", format], ["data"]):
        for fields in (list(expected), list(expected)[::-1]):
            rows = table(
                "show", *input, "--fields", ",".join(fields), "--sort", "day", "--as", "tsv"
            )
            assert dict(zip(fields, map(list, zip(*rows, strict=True)), strict=True)) == expected
        for only_first in (["--where", "level=info"], ["--until", "2024-03-05T00:00"]):
            assert table("summarize", *input, "--by", "message", *only_first) == [["one 1", "1"]]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("ts", "2024-03-04T00:00:02.5Z"),
        ("Timestamp", "2024-03-04T00:00:02.5Z"),
        ("epoch_ms", "1709510402500"),
        ("time,ts", "250,1709510402.5"),
        ("date,time", "2024-03-04,00:00:02.5"),
    ],
)
def test_tables_with_different_time_columns_make_one_timeline(ask, header, cells):
    write("a.csv", "timestamp,n\n2024-03-04T00:00:02.1Z,1\n2024-03-04T00:00:02.9Z,3\n")
    write("b.csv", f"{header},n\n{cells},2\n")
    done = ask("show", "a.csv", "b.csv", "--sort", "instant", "--fields", "n", "--as", "tsv")
    assert done.stdout == "1\n2\n3\n"
    done = ask("summarize", "a.csv", "b.csv", "--every", "1m")
    assert done.stdout == "2024-03-04T00:00+00:00\t3\n"
    assert "is empty" not in done.stderr


@pytest.mark.parametrize("key", ["timestamp", "@timestamp", "ts", "time"])
def test_records_may_have_a_timestamp_or_a_count_since_the_epoch(table, key):
    log = json_lines("a.log", {key: "2024-03-04T00:00:01Z"}, {"epoch_ms": 1709596801000})
    assert table("summarize", log, "--by", "day") == [["2024-03-04", "1"], ["2024-03-05", "1"]]
