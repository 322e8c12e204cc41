"""`--partition-by`, and directories that other tools partitioned."""

import resource
import subprocess
from collections import Counter
from pathlib import Path

import duckdb
import pandas
import pytest

from mr_predefined import PickMap, UniqueCountReduce
from mrcore import Job, MRError, open_dataset
from support import MR, rows_of, write

VALUES = [
    "",
    "..",
    ".",
    "a/b",
    "x" * 5000,
    "x" * 5001,
    "é" * 300,
    "a=b",
    "%2F",
    "*",
    "\udcff",
    "_a",
    "A",
    "a",
    "__HIVE_DEFAULT_PARTITION__",
]


@pytest.mark.parametrize("parts", ["tsv", "zstd", "parquet"])
def test_any_value_comes_back_and_a_condition_reads_only_its_directory(parts):
    rows = [(str(n), value) for n, value in enumerate(VALUES * 2)]
    Job(indir=write("in", rows), outdir="out").run(parts=parts, partition_by="field1", debug=True)
    assert sorted(Path().iterdir()) == [Path("in"), Path("out")]
    assert len(list(Path("out").glob("field1=*/part-*"))) == len(VALUES)
    dataset = open_dataset("out")
    assert (dataset.fields, sorted(map(tuple, dataset))) == (("field0", "field1"), sorted(rows))
    for value in VALUES:
        result = Job(indir="out").run(where=[f"field1={value}"], debug=True)
        assert (rows_of(result), result.records_in) == ([r for r in rows if r[1] == value], 2)
    assert len(list(open_dataset("out/field1=a%2Fb"))) == 2
    Job(indir="in", outdir="out").run(debug=True)


def test_duckdb_and_pandas_read_the_key(logs):
    job = Job(mapper=PickMap("day", "path", "status"), indir=logs, outdir="out")
    expected = Counter(row[:2] for row in rows_of(job.run(debug=True)))
    job.run(parts="parquet", partition_by="path", debug=True)
    query = "SELECT day, path, count(*) FROM read_parquet('out/*/*.parquet') GROUP BY ALL"
    assert {(day, path): n for day, path, n in duckdb.sql(query).fetchall()} == expected
    frame = pandas.read_parquet("out")
    assert Counter(zip(frame.day, frame.path, strict=True)) == expected


def test_a_day_of_one_zone_does_not_skip_for_another(logs):
    Job(indir=logs, outdir="out").run(partition_by="day", debug=True)
    count = Job(mapper=PickMap("day"), reducer=UniqueCountReduce)
    # A day in Tokyo has records in two days of UTC.
    for tz, read in [("UTC", 324), ("Asia/Tokyo", 673)]:
        question = {"where": ["day=2024-03-02"], "tz": tz, "debug": True}
        result = count.run(indir="out", **question)
        assert (result.records, result.records_in) == (
            count.run(indir=logs, **question).records,
            read,
        )


def test_a_key_that_nothing_has_is_warned_of(logs, capsys):
    Job(indir=logs, outdir="out").run(partition_by="status", debug=True)
    assert Job(indir="out").run(where=["status=5xx"], debug=True).records == []
    assert "no record met status=5xx." in capsys.readouterr().err


def test_thousands_of_values_need_few_open_files():
    source = write("in", [(n % 2000, n) for n in range(6000)])
    subprocess.run(
        [*MR, "run", "--map", "CopyMap(2)", "-i", source, "-o", "out",
         "--partition-by", "field0", "--memory", "64K"],
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )  # fmt: skip
    assert len(list(Path("out").glob("field0=*"))) == 2000
    assert sorted(int(row[1]) for row in open_dataset("out")) == list(range(6000))


def test_a_missing_directory_and_an_unknown_field_are_errors(logs):
    with pytest.raises(MRError, match="unknown field 'dya'"):
        Job(indir=logs, outdir="out").run(partition_by="dya")
    Job(indir=logs, outdir="out").run(partition_by="status", debug=True)
    next(Path("out/status=404").iterdir()).unlink()
    with pytest.raises(MRError, match=r"out/status=404/part-\d+ is missing"):
        open_dataset("out")


@pytest.mark.parametrize(("format", "header"), [("csv", "n\n"), (None, "")])
def test_directories_of_other_tools_give_their_keys(format, header):
    write("in/year=2023/city=New%20York/data", f"{header}1\n2\n")
    write("in/year=2024/city=__HIVE_DEFAULT_PARTITION__/data", f"{header}3\n")
    job = Job(mapper=PickMap("year", "city", 0), indir="in", format=format)
    expected = [("2023", "New York", "1"), ("2023", "New York", "2"), ("2024", "", "3")]
    assert rows_of(job.run(debug=True)) == expected
    result = job.run(where=["year>2023"], debug=True)
    assert (rows_of(result), result.records_in) == (expected[2:], 1)
