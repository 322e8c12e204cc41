"""Tables on a local disk, and the rules of --replace-partitions that hold on any store."""

import gzip
import os
import shutil
from itertools import count
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest

from ingest.test_commit import cut_short
from ingest.tools import days, mr
from support import snapshot, write
from tables.suite import (
    TableSuite,
    is_tidy,
    replace,
    summarize_days,
    table_rows,
    write_day_by_day,
)

REPLACE = "--replace-partitions"


class TestLocal(TableSuite):
    @pytest.fixture
    def table(self):
        return "table"


def test_other_tools_read_a_table_that_was_written_day_by_day():
    expected = write_day_by_day("table")
    found = duckdb.sql("select day, n, mean from 'table/*/*.parquet' order by day")
    assert (found.types, found.fetchall()) == (["DATE", "BIGINT", "DOUBLE"], expected)

    frame = pl.read_parquet("table/*/*.parquet", hive_partitioning=True).select("day", "n", "mean")
    assert (frame.dtypes, sorted(frame.rows())) == ([pl.Date, pl.Int64, pl.Float64], expected)

    frame = pd.read_parquet("table")[["day", "n", "mean"]]
    assert list(map(str, frame.dtypes)) == ["category", "int64", "float64"]
    assert frame.to_numpy().tolist() == [[str(day), n, mean] for day, n, mean in expected]


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cut_at_any_step_leaves_all_the_old_or_all_the_new(monkeypatch):
    replace("start", ("a", "1"), ("b", "1"), parts="tsv")
    old, new = (("a", "1"), ("b", "1")), (("a", "1"), ("b", "2"), ("c", "2"))
    outcomes = set()
    for at in count():
        shutil.copytree("start", "table")
        was_cut = cut_short(lambda: replace("table", *new[1:], parts="tsv"), at, monkeypatch)
        outcomes.add(tuple(table_rows("table")))
        assert is_tidy("table")
        shutil.rmtree("table")
        shutil.rmtree(".table.mr-old", ignore_errors=True)
        if not was_cut:
            break
    assert outcomes == {old, new}


@pytest.mark.parametrize(
    ("more", "parts", "message"),
    [
        ([], "tsv", "not those of --parts tsv"),
        (["--partition-by", "n"], "parquet", "is partitioned by day, not by day and n"),
        (["--by", "v"], "parquet", "has the fields day, n, mean, not day, v, n, mean"),
    ],
)
def test_a_run_that_differs_from_the_table_is_refused(more, parts, message):
    summarize_days("table", {1: [1]})
    before = snapshot("table")
    assert (
        message in summarize_days("table", {2: [1]}, REPLACE, *more, parts=parts, status=1).stderr
    )
    assert snapshot("table") == before


def test_an_import_or_a_foreign_directory_is_refused_even_with_force():
    mr("import", "nginx", write("log", days(1)), "-o", "logs", "--partition-by", "day")
    write("notes/thesis", "mine")
    for table, message in (("logs", "an imported dataset"), ("notes", "holds thesis")):
        assert message in summarize_days(table, {1: [1]}, REPLACE, "--force", status=1).stderr


def test_the_option_needs_partitions():
    said = mr("summarize", write("in", "a\n"), "--by", "field0", "-o", "out", REPLACE, status=2)
    assert "needs --partition-by" in said.stderr


@pytest.mark.parametrize("parts", ["tsv", "parquet"])
def test_a_run_with_no_records_replaces_nothing(parts):
    nothing = (REPLACE, "--where", "v>5")
    summarize_days("table", {1: [1]}, *nothing, parts=parts)
    summarize_days("table", {1: [1]}, REPLACE, parts=parts)
    assert "keeps all it had" in summarize_days("table", {1: [2]}, *nothing, parts=parts).stderr
    assert table_rows("table") == [("2024-03-01", "1", "1")]
    assert is_tidy("table")


def test_rows_that_are_arranged_after_the_job_leave_the_other_partitions_alone():
    summarize_days("table", {1: [1]}, REPLACE)
    summarize_days("table", {2: [1], 3: [1, 1]}, REPLACE, "--having", "n>1", "--sort", "n")
    summarize_days("table", {4: [1]}, REPLACE, "--fail-if", "n>1")
    assert table_rows("table", "day") == [("2024-03-01",), ("2024-03-03",), ("2024-03-04",)]


def test_a_partition_that_was_deleted_or_compressed_by_hand_can_be_run_again():
    replace("table", ("a", "1"), ("b", "1"), parts="tsv")
    shutil.rmtree("table/k=a")
    part = next(Path("table/k=b").iterdir())
    Path(f"{part}.gz").write_bytes(gzip.compress(part.read_bytes()))
    os.unlink(part)
    replace("table", ("a", "2"), ("b", "2"), parts="tsv")
    assert table_rows("table") == [("a", "2"), ("b", "2")]
    assert is_tidy("table")


@pytest.mark.parametrize(
    ("keys", "options", "kept"),
    [
        (["2024-02", "2024-03"], ["2024-03-31"], ["2024-03"]),
        (["2024-03-01", "2024-03-02", ""], ["2024-03-02"], ["", "2024-03-02"]),
        (["2024-03-01"], ["2024-03-02T00:00Z", "--tz", "America/New_York"], ["2024-03-01"]),
    ],
)
def test_a_partition_is_pruned_once_its_date_is_over(keys, options, kept):
    replace("table", *((key, "1") for key in keys), parts="tsv")
    mr("prune", "table", "--before", *options)
    assert [key for (key,) in table_rows("table", "k")] == kept


def test_a_table_with_no_date_is_not_pruned():
    replace("table", ("2024-03-01", "1"), ("soon", "1"), parts="tsv")
    assert "no partition key that" in mr("prune", "table", "--before", "1d", status=1).stderr


def test_the_result_has_the_records_that_the_run_wrote():
    replace("table", ("a", "1"), parts="tsv")
    assert list(map(tuple, replace("table", ("b", "2"), parts="tsv").records)) == [("b", "2")]
