"""Parquet and ORC that other tools wrote, as input."""

import json
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest
from click.testing import CliRunner

from mr_parts import external_reading
from mrcore import open_dataset
from mrcore.cli.app import cli

START = datetime(2024, 3, 1, tzinfo=timezone.utc)
WRITERS = [pa.parquet.write_table, pa.orc.write_table]


def summarize(*words):
    done = CliRunner().invoke(cli, ["summarize", "--debug", *words], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


@pytest.fixture
def batches_read(monkeypatch):
    """The number of rows and the columns of each batch that is decoded."""
    seen, batches = [], external_reading._ParquetFile.batches

    def noting(*arguments):
        for first, rows in batches(*arguments):
            seen.append((len(rows), rows.schema.names))
            yield first, rows

    monkeypatch.setattr(external_reading._ParquetFile, "batches", noting)
    return seen


@pytest.mark.parametrize("write", WRITERS)
def test_types_become_text(write):
    row = {
        "at": START + timedelta(milliseconds=250),
        "n": -7,
        "x": 0.1,
        "ok": True,
        "on": date(2024, 2, 29),
        "price": Decimal("0.00000001"),
        "word": "café",
        "user": {"id": 5, "geo": {"city": "Oslo"}},
        "tags": ["a", "b"],
    }
    write(pa.Table.from_pylist([row, {}]), "table")
    dataset = open_dataset("table")
    full, empty = dataset.rows()
    assert dict(zip(dataset.fields, full, strict=True)) == {
        "at": full[0],
        **{"n": "-7", "x": "0.1", "ok": "true", "on": "2024-02-29", "price": "0.00000001"},
        **{"word": "café", "user.id": "5", "user.geo.city": "Oslo", "tags": '["a","b"]'},
    }
    assert full[0].rstrip("0Z") == "2024-03-01T00:00:00.25"
    assert set(empty) == {""}
    assert summarize("table") == "2\n"
    assert summarize("table", "--by", "day", "--by", "user.id", "--where", "n=-7") == (
        "2024-03-01\t5\t1\n"
    )


def test_a_hive_table_equals_duckdb_and_is_pruned(batches_read):
    duckdb.execute("""
        copy (
            select n, n % 3 as shard, 'r' || n % 2 as region, map {'k': n} as labels
            from range(600) as numbers(n)
        ) to 'events' (format parquet, partition_by (region, shard))
    """)
    expected = duckdb.execute("""
        select shard, sum(n) from read_parquet('events/**/*.parquet')
        where region = 'r1' group by 1 order by 1
    """).fetchall()
    answer = summarize("events", "--where", "region=r1", "--by", "shard", 'Sum("n")')
    assert answer == "".join(f"{shard}\t{total}\n" for shard, total in expected)
    assert batches_read == [(100, ["n"])] * 3
    assert open_dataset("events").fields == ("n", "labels", "region", "shard")
    assert json.loads(next(open_dataset("events").rows("labels"))[0]) == {"k": 0}
    assert summarize("events", "--by", "region") == "r0\t300\nr1\t300\n"


def test_row_groups_outside_a_time_range_are_not_read(batches_read):
    times = [START + timedelta(hours=hour) for hour in range(96)]
    pa.parquet.write_table(pa.table({"created": times}), "t", row_group_size=24)
    assert summarize("t", "--since", "2024-03-02T23:00", "--until", "2024-03-04") == "25\n"
    assert [rows for rows, _ in batches_read] == [24, 24]


def test_files_with_different_columns_are_one_table(tmp_path):
    (tmp_path / "t").mkdir()
    pa.parquet.write_table(pa.table({"a": [1], "b": ["x"]}), "t/1")
    pa.parquet.write_table(pa.table({"c": [2.5], "a": [3]}), "t/2")
    assert list(open_dataset("t").rows()) == [["1", "x", ""], ["3", "", "2.5"]]
    assert summarize("t", "--by", "c") == "\t1\n2.5\t1\n"


@pytest.mark.parametrize("write", WRITERS)
def test_a_file_that_is_cut_short_is_refused(tmp_path, write):
    write(pa.table({"a": range(1000)}), "t")
    (tmp_path / "t").write_bytes((tmp_path / "t").read_bytes()[:-20])
    done = CliRunner().invoke(cli, ["summarize", "t"], catch_exceptions=False)
    assert (done.exit_code, done.stdout) == (1, "")
    assert "file t: " in done.stderr


@pytest.mark.parametrize("other", ["timestamp", "time"])
def test_files_may_name_the_time_and_the_message_differently(other):
    pa.parquet.write_table(pa.table({"ts": [START], "msg": ["a"]}), "a.parquet")
    later = START + timedelta(days=1)
    pa.parquet.write_table(pa.table({other: [later], "message": ["b"]}), "b.parquet")
    asked = ["*.parquet", "--by", "day", "--by", "message"]
    assert summarize(*asked) == "2024-03-01\ta\t1\n2024-03-02\tb\t1\n"
    assert summarize(*asked, "--until", "2024-03-01T12:00") == "2024-03-01\ta\t1\n"
