"""First, Last and --sort use a time's whole precision, and break ties by the input's order."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from mrcore.cli.app import cli

# In time order. Neither the alphabet nor the file has that order.
RECORDS = [
    ("2024-03-04T00:00:00.100000001Z", "y"),
    ("2024-03-04T00:00:00.100000001Z", "b"),
    ("2024-03-04T00:00:00.100000002Z", "z"),
    ("2024-03-04T01:00:00.9+01:00", "x"),
    ("2024-03-04T00:00:00.9Z", "a"),
]
AS_FILED = [RECORDS[i] for i in (3, 2, 0, 4, 1)]


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def log(name, records, key="timestamp"):
    lines = (json.dumps({key: time, "v": value, "seen": time, "n": 1}) for time, value in records)
    Path(name).write_text("".join(f"{line}\n" for line in lines))
    return name


def mr(*arguments):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert (result.exit_code, "warning" in result.stderr) == (0, False), result.output
    return result.stdout.split()


def ends(by, where=""):
    return f'a=First("v", by="{by}"{where})', f'z=Last("v", by="{by}"{where})'


@pytest.mark.parametrize("where", ["", ', where="n=1"'])
@pytest.mark.parametrize(
    ("key", "by"),
    [("ts", "time"), ("time", "time"), ("ts", "ts"), ("ts", "seen")],
)
def test_first_and_last(key, by, where):
    assert mr("summarize", log("a.jsonl", AS_FILED, key), *ends(by, where)) == ["y", "a"]


@pytest.mark.parametrize("workers", ["1", "2"])
def test_ties_go_by_the_order_of_the_files(workers):
    names = log("b.jsonl", AS_FILED[:3]), log("a.jsonl", AS_FILED[3:])
    assert mr("summarize", *names, *ends("time"), "--workers", workers) == ["y", "a"]
    assert mr("summarize", *names[::-1], *ends("time"), "--workers", workers) == ["b", "x"]


def test_a_job_that_picks_fields_gets_the_same_order():
    mr("import", "jsonl", log("a.jsonl", AS_FILED), "-o", "data")
    reducer = f"AggregateReduce({', '.join(ends('time'))})"
    arguments = ("--map", 'PickMap("n", "v", "time")', "--reduce", reducer, "-i", "data")
    assert mr("run", *arguments) == ["1", "y", "a"]


def test_ties_between_other_numbers_go_by_line_order():
    assert mr("summarize", log("a.jsonl", AS_FILED), *ends("n")) == ["a", "z"]


@pytest.mark.parametrize(("key", "field"), [("ts", "time"), ("time", "time"), ("ts", "ts")])
def test_sorting(key, field):
    arguments = (log("a.jsonl", AS_FILED, key), "--sort", field, "--fields", "v", "--as", "tsv")
    assert mr("show", *arguments) == [value for _, value in RECORDS]


def test_files_that_write_time_differently_make_one_timeline():
    Path("b.log").write_text("".join(f"ts={time} v={value} n=1\n" for time, value in RECORDS[2:4]))
    names = log("a.jsonl", [(1709510400500, "m")], "time"), "b.log"
    assert mr("show", *names, "--sort", "time", "--fields", "v", "--as", "tsv") == ["z", "m", "x"]
    assert mr("summarize", *names, *ends("time")) == ["z", "x"]
