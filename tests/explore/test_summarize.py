import json
import os
import venv
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from support import SAMPLE_LOG, log_line, mr, output, write


def timestamps(*times):
    return write("times.csv", "time,n\n" + "".join(f"{time},1\n" for time in times))


def test_paths_and_aggregators_come_in_any_order(table):
    write("a=b.log", log_line("/a"))
    write("logs/more", log_line("/b") * 2)
    found = table("summarize", "Count", "a=b.log", "n = Sum('result_size')", "log*", "--by", "path")
    assert found == [["/a", "1", "10"], ["/b", "2", "20"]]


def test_a_file_named_like_an_aggregator_needs_a_slash(table):
    write("Count", "a\nb\n")
    assert table("summarize", "./Count", "Count") == [["2"]]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["acess.log"], 1, "there is no file or directory acess.log"),
        (["/var/absent/day=1/x.log"], 1, "there is no file or directory /var/absent/day=1/x.log"),
        (["*.absent"], 1, "*.absent"),
        (["in", "n=Cuont()"], 2, "Did you mean 'Count'?"),
        (["in", "count"], 2, "Did you mean 'Count'?"),
        (["in", "status=500"], 2, "put --where before it"),
        (["--by", "ip"], 2, "there is no input"),
        (["in", "--by", "stauts"], 2, "Did you mean 'status'?"),
        (["in", "--by", "ip,status"], 2, "write --by ip --by status"),
        (["in", "--by", "ip", "--top", 1, "Top('path', 2)"], 2, "put Count before it"),
        (["in", "--by", "ip", "--per", "ip"], 2, "--per needs --top"),
        (["in", "--by", "ip", "--top", 1, "--per", "day"], 2, "add --by day"),
        (["in", "--every", "5"], 2, "a span such as"),
        (["in", "--every", "5m", "--format", "text"], 2, "--every needs a timestamp"),
        (["in", "--every", "0m"], 2, "a span such as"),
        (["in", "--extract", "path~/(.*)"], 2, "a named group"),
        (["in", "--extract", "path~(?P<a>"], 2, "not a regular expression"),
        (["in", "--extract", "path~(?P<a>.)", "--extract", "ip~(?P<a>.)"], 2, "'a' is made twice"),
        (["in", "--as", "cvs"], 2, "Did you mean 'csv'?"),
        (["in", "--as", "csv", "-o", "out"], 2, "> FILE"),
        (["in", "--as", "csv", "--chart"], 2, "--chart draws in a table"),
        (["in", "--typed"], 2, "add --as csv"),
    ],
)
def test_mistakes_are_named(ask, arguments, status, message):
    write("in", log_line())
    done = ask("summarize", *arguments, status=status)
    assert message in done.stderr
    assert done.stdout == ""


def test_plain_tsv_is_not_taken_for_a_table_with_a_header(table):
    path = write("in", [("name", "n"), ("a", 1)])
    assert table("summarize", path, "--by", "field0") == [["a", "1"], ["name", "1"]]


def test_a_count_of_nothing_is_zero_and_the_condition_is_questioned(ask):
    done = ask("summarize", SAMPLE_LOG, "--where", "status=5xx")
    assert done.stdout == "0\n"
    assert "status=5xx" in done.stderr
    assert "200" in done.stderr


@pytest.mark.parametrize(
    "nothing",
    [
        ["--where", "status=999"],
        ["--since", "2099-01-01", "--parts", "parquet"],
        ["--extract", "path~(?P<a>.)", "--where", "a=x", "--top", 1, "--keep-stages"],
    ],
)
def test_a_count_of_nothing_is_zero_in_a_dataset_too(ask, nothing):
    log = write("log", SAMPLE_LOG.read_text() + "junk\n")
    ask("summarize", log, "Count", 'Mean("result_size")', *nothing, "-o", "out")
    assert ask("show", "out", "--as", "csv").stdout.splitlines() == ["count,mean", "0,"]
    assert "junk" in Path("out/_rejected/part-00000").read_text()
    assert Path("out/_stages/1/_SUCCESS").exists() == ("--keep-stages" in nothing)


def test_a_dry_run_writes_no_zero(ask):
    ask("summarize", SAMPLE_LOG, "--where", "status=999", "-o", "out", "--dry-run")
    assert not Path("out").exists()


def test_lists_nest_in_typed_json(ask):
    log = write("log", log_line("/a") * 2 + log_line("/b"))
    lists = ['path=Top("path", 2)', 'sizes=Top("result_size", 1, by="value")']
    done = ask("summarize", log, *lists, "--as", "jsonl", "--typed")
    assert json.loads(done.stdout) == {"path": ["/a", "/b"], "sizes": [10]}


def test_a_chart_of_the_last_days_shows_an_outage_that_goes_on(ask):
    before = datetime.now(timezone.utc)
    log = timestamps((before - timedelta(3)).isoformat())
    chart = ask("summarize", log, "--format", "csv", "--since", "5d", "--by", "day", "--chart")
    assert [str(before.date()), "0"] in [line.split() for line in chart.stdout.splitlines()]


def test_other_answers_about_nothing(ask):
    nothing = ("summarize", SAMPLE_LOG, "--where", "status=999")
    assert ask(*nothing, "--by", "ip").stdout == ""
    assert ask(*nothing, 'Mean("result_size")').stdout == "\n"
    both = ask(*nothing, "Count", 'Mean("result_size")', "--as", "jsonl", "--typed").stdout
    assert json.loads(both) == {"count": 0, "mean": None}
    assert ask("summarize", write("empty", "")).stdout == "0\n"


@pytest.mark.parametrize("aggregator", ['Share("status=5xx")', 'Count(where="status=5xx")'])
def test_an_aggregators_condition_that_nothing_met_is_questioned(ask, aggregator):
    done = ask("summarize", SAMPLE_LOG, aggregator, "all=Count()")
    assert done.stdout == "0\t1000\n"
    assert "warning" in done.stderr
    assert "status=5xx" in done.stderr


def test_limit_says_that_it_is_a_trial(ask):
    said = ask(
        "summarize", "-i", SAMPLE_LOG, "--format", "nginx", "--by", "path", "--limit", 5
    ).stderr
    assert "trial" in said
    assert "--top 5" in said


def test_extracted_fields_hide_others_and_serve_everywhere(ask, table):
    path = write("in", log_line("/u/ann/5") + log_line("/u/ann/7") + log_line("/u/bo") + log_line())
    extract = ("--extract", r"path~^/u/(?P<user>\w+)(?:/(?P<n>\d+))?")
    found = table("summarize", path, *extract, "--by", "user", 'Sum("n")', 'Share("n>5")')
    assert found == [["", "0", "0"], ["ann", "12", "0.5"], ["bo", "0", "0"]]
    again = ("--extract", "user~(?P<initial>.)", "--where", "initial=a", "--where", "status=200")
    assert table("summarize", path, *extract, *again) == [["2"]]
    assert "user=cy" in ask("summarize", path, *extract, "--where", "user=cy").stderr


def test_a_pattern_that_never_matches_is_questioned(ask):
    done = ask("summarize", write("in", log_line()), "--extract", "path~(?P<n>x)", "--by", "n")
    assert done.stdout == "\t1\n"
    assert "path~(?P<n>x)" in done.stderr


AUTUMN = ["2024-11-03T04:30Z", "2024-11-03T05:30Z", "2024-11-03T06:30Z", "2024-11-04T04:59Z"]


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        ("1h", ["03T00:00-04:00 1", "03T01:00-04:00 1", "03T01:00-05:00 1", "03T23:00-05:00 1"]),
        ("6h", ["03T00:00-04:00 3", "03T18:00-05:00 1"]),
        ("1d", ["03T00:00-04:00 4"]),
        ("1w", ["28T00:00-04:00 4"]),
    ],
)
def test_periods_follow_the_zones_clock(table, span, expected):
    found = table("summarize", timestamps(*AUTUMN), "--every", span, "--tz", "America/New_York")
    assert [f"{period[8:]} {count}" for period, count in found] == expected


def test_periods_take_their_zone_from_the_environment_and_may_be_seconds(table, monkeypatch):
    monkeypatch.setenv("MR_TZ", "+01:00")
    found = table(
        "summarize", timestamps("2024-03-01T00:00:45Z", "soon"), "--format", "csv", "--every", "30s"
    )
    assert found == [["", "1"], ["2024-03-01T01:00:30+01:00", "1"]]


def labels(ask, *arguments):
    return [line.split()[0] for line in ask(*arguments, "--chart").stdout.splitlines()[1:]]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (["--by", "month"], "2023-12 2024-01 2024-02"),
        (["--by", "week"], "2023-12-25 2024-01-01 2024-01-08 2024-01-15 2024-01-22 2024-01-29"),
        (["--by", "hour"], "08 09 10"),
        (["--by", "weekday"], "Thu Fri Sat Sun"),
        (["--by", "month", "--top", 2], "2023-12 2024-02"),
        (["--by", "minute"], "2023-12-31T08:00+00:00 (a 2024-02-01T10:00+00:00"),
    ],
)
def test_a_chart_over_time_keeps_its_empty_periods(ask, key, expected):
    path = timestamps("2024-02-01T10:00Z", "2023-12-31T08:00Z")
    assert labels(ask, "summarize", path, *key) == expected.split()


def test_a_chart_goes_through_the_repeated_hour_in_order(ask):
    question = ("summarize", timestamps(*AUTUMN[1:3]), "--every", "30m", "--tz", "America/New_York")
    expected = ["2024-11-03T01:30-04:00", "2024-11-03T01:00-05:00", "2024-11-03T01:30-05:00"]
    assert labels(ask, *question) == expected
    ask(*question, "-o", "out")
    assert output("out").count(b"\n") == 2
    assert labels(ask, "show", "out", "--tz", "America/New_York") == expected


def test_a_chart_runs_from_since_to_until(ask):
    span = ("--since", "2024-03-01T12:00", "--until", "2024-03-05")
    drawn = labels(ask, "summarize", timestamps("2024-03-02T10:00Z"), "--by", "day", *span)
    assert drawn == ["2024-03-01", "2024-03-02", "2024-03-03", "2024-03-04"]


def test_only_a_table_is_rounded(ask):
    question = ("summarize", write("in", "1\n0\n0\n"), 'Mean("field0")')
    assert ask(*question).stdout == "0.333333333333333\n"
    assert ask(*question, "--as", "csv").stdout == "mean\n0.333333333333333\n"
    assert ask(*question, "--as", "table").stdout == " mean\n0.333\n"


@pytest.mark.hadoop
def test_all_that_it_builds_runs_on_hadoop(ask, monkeypatch, tmp_path):
    monkeypatch.setenv("HADOOP_CONF_DIR", os.environ["MR_TEST_LOCAL_CONF_DIR"])
    venv.create(tmp_path / "bare", symlinks=True)
    question = ["summarize", SAMPLE_LOG, "--every", "1d", "--tz", "Asia/Tokyo", "--by", "top"]
    question += ["--extract", "path~^/(?P<top>[a-z]+)", "--where", "top!=", "--where", "status<400"]
    question += ['Count(where="ip in 192.0.2.0/24")', 'Share("status=304")']
    question += ["--let", "kb=result_size//1024", "--where", "status=304 or kb>0 or method=HEAD"]
    question += ['mean=round(Sum("kb")/count, 1)', "--having", "count>0 or mean>0"]
    question += ["--top", 2, "--per", "period", "--fail-if-empty"]
    local = ask(*question).stdout
    assert local.count("\n") == 8
    assert (
        mr(*question, "--engine", "hadoop", "--python", tmp_path / "bare/bin/python").stdout
        == local
    )
