"""Encodings, partitions, time ranges and `mr prune`."""

import errno
import gzip
import json
import os
import re
import shutil
from pathlib import Path

import duckdb
import pytest

from ingest.tools import (
    RELEASED,
    append,
    as_first_released,
    days,
    grow,
    imported,
    listed_parts,
    mr,
    rows,
)
from mr_ingest.dataset import revision
from mrcore.registry.loading import Registry
from mrcore.seams import Batch, PartFormat
from support import log_line, snapshot, write

STORAGES = {
    "tsv": [],
    "gzip": ["--parts", "gzip"],
    "zstd": ["--parts", "zstd"],
    "parquet": ["--parts", "parquet"],
    "by day": ["--partition-by", "day"],
    "parquet by status": ["--parts", "parquet", "--partition-by", "status"],
}


@pytest.mark.parametrize("first", [[], ["--append"]], ids=["import", "append"])
@pytest.mark.parametrize("storage", STORAGES)
def test_appends_make_few_parts_and_do_not_undo_a_prune(storage, first):
    grow("log", days(1, 2))
    mr("import", "apache-combined", "var", "-o", "logs", *first, *STORAGES[storage])
    suffix = os.path.splitext(listed_parts()[0]["name"])[1]
    for day in (2, 3, 3):
        grow("log", days(day))
        append()
    assert len(listed_parts()) == (3 if storage == "by day" else 1)
    assert "removed 3 of 5" in mr("prune", "logs", "--before", "2024-03-03").stderr
    grow("log", days(4))
    append(*STORAGES[storage])
    assert imported() == [3, 3, 4]
    assert {os.path.splitext(part["name"])[1] for part in listed_parts()} == {suffix}
    assert sorted(map(str, Path("logs").rglob("part-*"))) == [
        f"logs/{part['name']}" for part in listed_parts()
    ]


@pytest.mark.parametrize("storage", ["tsv", "parquet", "by day"])
def test_a_dataset_may_begin_empty_and_be_pruned_empty(storage):
    grow("log", "")
    append(*STORAGES[storage])
    grow("log", days(1))
    append()
    mr("prune", "logs", "--before", "1d")
    append()
    assert imported() == []
    grow("log", days(2))
    append()
    assert imported() == [2]


def test_a_full_part_is_left_alone(monkeypatch):
    monkeypatch.setattr(revision, "SMALL_PART", 150)
    for day in range(1, 6):
        grow("log", days(day))
        append()
    assert [part["records"] for part in listed_parts()] == [2, 2, 1]


def test_another_encoding_partition_or_zone_is_refused():
    grow("log", days(1))
    append("--parts", "gzip", "--partition-by", "day", "--tz", "Asia/Tokyo")
    grow("log", days(2))
    for other in (["--parts", "zstd"], ["--partition-by", "status"]):
        assert "--parts gzip and --partition-by day" in append(*other, status=1).stderr
    assert "Asia/Tokyo" in append(status=1).stderr
    append("--tz", "Asia/Tokyo")
    assert imported() == [1, 2]


@pytest.mark.parametrize("mode", [[], ["--append"], ["--workers", 3, "--memory", "2M"]])
def test_a_question_on_one_day_of_thirty_reads_little(mode):
    grow("log", days(*range(1, 31), each=400).replace("demo", "x" * 1000))
    mr("import", "apache-combined", "var", "-o", "logs", *mode)
    done = mr("summarize", "logs", "--since", "2024-03-10", "--until", "2024-03-11")
    assert done.stdout == "400\n"
    assert (
        int(re.search(r"([\d,]+) records in", done.stderr)[1].replace(",", "")) <= 0.15 * 30 * 400
    )


@pytest.mark.parametrize("mode", [[], ["--append"]])
def test_an_import_of_a_time_range(mode):
    grow("log", days(1, 2, 3, 4))
    window = ("--since", "2024-03-02 19:00", "--until", "2024-03-04", "--tz", "Asia/Tokyo")
    done = mr("import", "apache-combined", "var", "-o", "logs", *mode, *window)
    assert "no --append will add them" in done.stderr
    append()
    assert imported() == [2, 3]


def test_a_wrong_time_field_is_refused_before_any_work():
    grow("log", "when,n\n2024-03-03,1\n")
    assert "wen" in mr("import", "csv", "var", "-o", "logs", "--time-field", "wen", status=2).stderr


def test_a_dry_run_changes_nothing():
    grow("log", days(1, 2))
    append()
    before = snapshot(".")
    done = mr("prune", "logs", "--before", "2024-03-02", "--dry-run")
    assert "would remove 1 of 2" in done.stderr
    assert snapshot(".") == before


def test_prune_keeps_what_has_no_time_and_reads_timestamps_in_the_zone_given():
    grow("log", "time,n\n2024-03-01 23:00:00,1\nsoon,2\n2024-03-02 01:00:00,3\n")
    append(format=["csv"])
    done = mr("prune", "logs", "--before", "2024-03-02T00:00+09:00", "--tz", "Asia/Tokyo")
    assert "no time stay (1)" in done.stderr
    assert rows("n") == [["2"], ["3"]]


def test_prune_a_dataset_of_the_first_release_that_was_compressed_by_hand():
    as_first_released("web")
    write("logs/part-00000.gz", gzip.compress(Path("logs/part-00000").read_bytes()))
    os.remove("logs/part-00000")
    mr("prune", "logs", "--before", "2024-03-03 10:00:38")
    grow("log", "".join(log_line(f"/{n}", second=n) for n in range(41)))
    append()
    assert imported() == [38, 39, 40]
    assert listed_parts()[0]["name"] == "part-00000.gz"


def test_prune_a_jobs_output():
    grow("log", days(1, 2))
    mr("run", "--map", 'PickMap("time", "path")', "--format", "nginx", "-i", "var", "-o", "logs")
    mr("prune", "logs", "--before", "2024-03-02")
    assert rows("path") == [["/2"]]


def test_a_pruned_record_does_not_come_back_by_growing():
    format = ("syslog", "--year", 2023, "--multiline")
    grow("log", "Mar  1 10:00:00 h a: old\n")
    append(format=format)
    mr("prune", "logs", "--before", "2023-03-02")
    grow("log", " at a\nMar  3 10:00:00 h a: new\n")
    append(format=format)
    assert rows("message") == [["new"]]


def test_what_cannot_be_pruned():
    grow("log", "a,b\n1,2\n")
    append(format=["csv"])
    for path, reason in {"logs": "no time", "var": "no dataset", "a/b": "no dataset"}.items():
        assert reason in mr("prune", path, "--before", "1d", status=1).stderr
    assert sorted(os.listdir()) == ["logs", "var"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("1", "2", [1, 2]), ("1", "1.5", [1.0, 1.5]), ("1.5", "x", ["1.5", "x"])],
)
def test_other_tools_see_values_that_outgrow_a_parquet_column(old, new, expected):
    for text in (f"key,value\na,{old}\n", f"b,{new}\n"):
        grow("table", text)
        append("--parts", "parquet", "--partition-by", "key", format=["csv"])
    seen = duckdb.sql("select value from 'logs/*/*.parquet' order by key").fetchall()
    assert [repr(value) for (value,) in seen] == list(map(repr, expected))
    assert rows() == [["a", old], ["b", new]]


@pytest.mark.parametrize("encoding", ["tsv", "gzip", "zstd", "parquet"])
def test_a_stored_dataset_of_version_2_is_read_appended_to_and_pruned(encoding):
    """The second release wrote each from days(1, 2, 3, each=2)."""
    shutil.copytree(RELEASED / f"{encoding}-by-day", "logs")
    assert json.loads(Path("logs/_schema.json").read_text())["version"] == 2
    assert imported() == [1, 1, 2, 2, 3, 3]
    grow("log", days(1, 2, 3, each=2) + days(3, 4))
    append()
    mr("prune", "logs", "--before", "2024-03-02 10:00:01")
    assert imported() == [2, 3, 3, 3, 4]
    assert "is whole" in mr("repair", "logs").stdout


@pytest.mark.parametrize("writer", ["released", "current"])
def test_parquet_times_stay_in_the_zone_of_their_import(writer):
    grow("log", "ts,k\n2024-03-01 01:00:00,a\n2024-03-01 23:00:00,a\n2024-03-09 23:00:00,b\n")
    if writer == "released":
        shutil.copytree(RELEASED / "parquet-in-tokyo", "logs")
    else:
        append("--parts", "parquet", "--partition-by", "k", "--tz", "Asia/Tokyo", format=["csv"])
    query = "select ts, epoch(time) from 'logs/*/*.parquet' order by ts"
    before = duckdb.sql(query).fetchall()
    mr("prune", "logs", "--before", "2024-03-01T12:00")
    assert duckdb.sql(query).fetchall() == before[1:]
    grow("log", "2024-03-10 00:00:00,b\n")
    append(format=["csv"])
    assert duckdb.sql(query).fetchall()[:-1] == before[1:]


@pytest.mark.parametrize("call", ["mkdir", "link", "fsync"])
def test_prune_on_a_full_disk_names_the_dataset(call, monkeypatch):
    grow("log", days(1, 2) + "junk\n")
    append("--parts", "parquet")
    before = snapshot("logs")

    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, call, full)
        refusal = mr("prune", "logs", "--before", "2024-03-02", status=1).stderr
    assert "the disk that holds logs is full" in refusal
    assert snapshot("logs") == before


@pytest.mark.parametrize("mode", [[], ["--append"]])
def test_an_import_for_cron_is_quiet_and_writes_its_totals(mode):
    grow("log", days(1, 2))
    command = ("import", "auto", "var", "-o", "logs", "--quiet", "--stats", "stats.json", *mode)
    assert mr(*command).stderr == ""
    stats = json.loads(Path("stats.json").read_text())
    assert (stats["ok"], stats["records_out"]) == (True, 2)
    shutil.rmtree("var")
    assert "no input" in mr(*command, status=1).stderr
    assert json.loads(Path("stats.json").read_text())["ok"] is False


def test_prune_within_a_second():
    grow("log", "time,n\n" + "".join(f"2024-03-01T10:59:59.{n}Z,{n}\n" for n in (2, 5, 7)))
    append(format=["csv"])
    assert "59.5Z" in mr("prune", "logs", "--before", "2024-03-01T10:59:59.5").stderr
    assert rows("n") == [["5"], ["7"]]


@pytest.mark.parametrize("encoding", ["tsv", "parquet"])
def test_nested_partitions_are_appended_to_pruned_and_repaired(encoding):
    grow("log", days(1, 2, each=2))
    append("--parts", encoding, "--partition-by", "day", "--partition-by", "status")
    grow("log", days(2, 3))
    append()
    mr("prune", "logs", "--before", "2024-03-02 10:00:01")
    assert imported() == [2, 3]
    assert not os.path.exists("logs/day=2024-03-01")
    listed = listed_parts()
    os.truncate("logs/_schema.json", os.path.getsize("logs/_schema.json") - 20)
    mr("repair", "logs", "--write")
    assert listed_parts() == listed


def test_an_encoding_that_must_see_all_records_is_appended_to(monkeypatch):
    class Padded(PartFormat):
        """Pads every line to the length of the dataset's longest."""

        name = "padded"

        def prepare(self, manifest, blocks, timed):
            lengths = [len(line) for block in blocks for line in block.splitlines()]
            return {"width": max([*lengths, (manifest.part_options or {}).get("width", 0)])}

        def write(self, spans, manifest, stream):
            lines = [line for span in spans for line in span.block.splitlines()]
            stream.writelines(line.ljust(manifest.part_options["width"]) for line in lines)
            return []

        def read(self, split, layout, wanted, task):
            with split.open() as stream:
                while line := stream.read(split.manifest.part_options["width"]):
                    row = line.decode().rstrip().split("\t")
                    yield Batch(split.label, 1, {i: [row[i]] for i in wanted})

    monkeypatch.setattr(Registry, "part_format", lambda self, name: Padded())
    for text in ("key,value\na,1\na,2\n", "b,4444\n", "a,33\n"):
        grow("table", text)
        append("--parts", "padded", "--partition-by", "key", format=["csv"])
    assert sorted(rows()) == [["a", "1"], ["a", "2"], ["a", "33"], ["b", "4444"]]
