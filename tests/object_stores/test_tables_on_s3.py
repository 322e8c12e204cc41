"""Tables that change in place on S3, and what other tools read of them."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest

from ingest.tools import days, grow, mr
from mr_remote.store import ObjectStore
from mrcore import MRError, open_dataset
from mrcore.storage import in_place, uploads
from object_stores.test_s3 import KILLED_AT
from support import write
from tables.suite import InPlaceSuite, files_of, is_tidy, replace, table_rows, write_day_by_day

pytestmark = pytest.mark.s3

SERVER_SETTINGS = ("endpoint_url", "access_key_id", "secret_access_key")


@pytest.fixture
def table(bucket):
    return f"{bucket}/table"


class TestOnS3(InPlaceSuite):
    pass


def test_other_tools_read_a_table_that_was_written_day_by_day(table, s3):
    expected = write_day_by_day(table)
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.register_filesystem(s3)
    found = database.sql(f"select day, n, mean from '{table}/*/*.parquet' order by day")
    assert (found.types, found.fetchall()) == (["DATE", "BIGINT", "DOUBLE"], expected)

    server = {
        "aws_allow_http": "true",
        "aws_region": "us-east-1",
        **{f"aws_{name}": os.environ[f"AWS_{name.upper()}"] for name in SERVER_SETTINGS},
    }
    frame = pl.read_parquet(
        f"{table}/*/*.parquet", hive_partitioning=True, storage_options=server
    ).select("day", "n", "mean")
    assert (frame.dtypes, sorted(frame.rows())) == ([pl.Date, pl.Int64, pl.Float64], expected)

    frame = pd.read_parquet(table.removeprefix("s3://"), filesystem=s3)[["day", "n", "mean"]]
    assert list(map(str, frame.dtypes)) == ["category", "int64", "float64"]
    assert frame.to_numpy().tolist() == [[str(day), n, mean] for day, n, mean in expected]


def test_the_server_has_conditional_writes(table):
    assert ObjectStore({}).swaps_atomically(table)


def test_a_server_that_ignores_conditions_is_found_out(table, s3, monkeypatch, capsys):
    call = type(s3)._call_s3

    def unconditional(*arguments, IfMatch=None, IfNoneMatch=None, **keywords):
        return call(*arguments, **keywords)

    monkeypatch.setattr(type(s3), "_call_s3", unconditional)
    replace(table, ("a", "1"), parts="tsv")
    replace(table, ("b", "1"), parts="tsv")
    assert "neither a conditional write nor an atomic rename" in capsys.readouterr().err
    assert table_rows(table) == [("a", "1"), ("b", "1")]


def test_a_kill_before_any_request_leaves_all_the_old_or_all_the_new(table):
    old, new = [("a", "1"), ("b", "1")], [("a", "1"), ("b", "2"), ("c", "2")]
    source = write("new.csv", "k,v\nb,2\nc,2\n")
    job = ["run", "--map", "CopyMap(2)", "-i", source, "--format", "csv", "--debug", "-o", table]
    job += ["--partition-by", "k", "--replace-partitions"]
    replace(table, *old, parts="tsv")
    for step in itertools.count(2):
        command = [sys.executable, "-c", KILLED_AT, str(step), *job]
        assert subprocess.run(command, capture_output=True).returncode == -9
        if table_rows(table) != old:
            break
    assert table_rows(table) == new
    assert not is_tidy(table)
    replace(table, ("d", "3"), parts="tsv")
    assert is_tidy(table)


def test_the_uploads_of_another_machine_stay_for_a_day(table, s3, monkeypatch):
    upload = f"k=z/part-00000-{'a' * 20}-{'b' * 8}"
    s3.pipe(f"{table}/{upload}", b"z\t9\n")
    with pytest.raises(MRError, match="has not finished"):
        open_dataset(table)
    replace(table, ("a", "1"), parts="tsv")
    assert upload in files_of(table)
    assert table_rows(table) == [("a", "1")]
    monkeypatch.setattr(in_place, "ABANDONED_SECONDS", -60)
    replace(table, ("a", "2"), parts="tsv")
    assert is_tidy(table)


def test_the_uploads_of_a_running_process_always_stay(table, s3, monkeypatch):
    upload = f"k=z/part-00000-{uploads.new_commit_id()}-{'b' * 8}"
    s3.pipe(f"{table}/{upload}", b"z\t9\n")
    monkeypatch.setattr(in_place, "ABANDONED_SECONDS", -60)
    replace(table, ("a", "1"), parts="tsv")
    assert upload in files_of(table)


def test_a_dataset_with_its_parts_in_a_commit_folder_is_appended_to(table, s3):
    grow("log", days(1, 2))
    mr("import", "nginx", "var/log", "-o", "logs", "--partition-by", "day")
    manifest = json.loads(Path("logs/_schema.json").read_text())
    for part in manifest["parts"]:
        hidden = f"_commit-0123456789abcdef/{part['name']}"
        s3.put_file(f"logs/{part['name']}", f"{table}/{hidden}")
        part["name"] = hidden
    s3.put_file("logs/_sources.json", f"{table}/_sources.json")
    s3.pipe({f"{table}/_schema.json": json.dumps(manifest).encode(), f"{table}/_SUCCESS": b""})
    assert table_rows(table, "path") == [("/1",), ("/2",)]

    grow("log", days(2, 3))
    mr("import", "nginx", "var/log", "-o", table, "--append")
    assert table_rows(table, "path") == [("/1",), ("/2",), ("/2",), ("/3",)]
    assert is_tidy(table)
    assert not [key for key in s3.find(table) if "_commit-" in key and "part-" in key]
