"""The part writer: in tasks, for engines and formats that do not know it, and on odd disks."""

import json
import os
from pathlib import Path

import duckdb
import pytest
from pyarrow import parquet

from mr_local.engine import LocalEngine
from mr_parts.writer import Writer
from mr_predefined import UniqueCountReduce
from mrcore import Job, MRError, decode, open_dataset
from mrcore.registry.loading import Registry
from mrcore.reporter import Reporter
from mrcore.run import launch
from mrcore.run.job import job_spec
from mrcore.run.settings import Settings
from mrcore.seams import Batch, Driver, Engine, Finisher, Manifest, PartFormat
from support import rows_of, write

ROWS = [("a", "1"), ("b", "2.5"), ("b", "3")]


def prepare(job, **settings):
    return launch.prepare(job_spec(job), Settings.checked(**settings), Reporter(), print, None)


def parts():
    return sorted(str(path.relative_to("out")) for path in Path("out").rglob("*part-*"))


@pytest.mark.parametrize("encoding", ["tsv", "gzip", "zstd", "parquet"])
def test_an_engine_that_writes_only_tsv_gives_the_same_dataset(encoding, monkeypatch):
    job, manifests = Job(indir=write("in", ROWS), outdir="out"), []
    for uses_part_writer in (True, False):
        monkeypatch.setattr(LocalEngine, "uses_part_writer", uses_part_writer)
        assert rows_of(job.run(parts=encoding, partition_by="field0", debug=True)) == ROWS
        manifests.append(Path("out/_schema.json").read_text())
        monkeypatch.setattr(LocalEngine, "rewrite", Engine.rewrite)
    assert manifests[0] == manifests[1]


def test_a_reducer_makes_one_part_even_if_workers_share_its_keys():
    rows = [(f"{n:05}",) for n in range(5000)]
    job = Job(reducer=UniqueCountReduce, indir=write("in", rows), outdir="out")
    assert rows_of(job.run(parts="gzip", workers=2, memory="256K")) == [(*r, "1") for r in rows]
    assert parts() == ["part-00000.gz"]


def test_a_format_that_prepares_from_all_records_sees_them_all(monkeypatch):
    class Counting(PartFormat):
        name = "counting"

        def prepare(self, manifest, blocks, timed):
            return {"records": sum(block.count(b"\n") for block in blocks)}

        def write(self, spans, manifest, stream):
            stream.write(b"%d\n" % manifest.part_options["records"])
            stream.writelines(span.block for span in spans)
            return []

        def read(self, split, layout, wanted, task):
            with split.open() as stream:
                total, *rows = (decode(line[:-1]).split("\t") for line in stream)
            assert total == ["3"]
            yield Batch(split.label, 1, {i: [row[i] for row in rows] for i in wanted})

    monkeypatch.setattr(Registry, "part_format", lambda self, name: Counting())
    job = Job(indir=write("in", ROWS), outdir="out")
    assert rows_of(job.run(parts="counting", partition_by="field0", workers=2)) == ROWS


@pytest.fixture
def disk_that_ignores_case(monkeypatch):
    mkdir = os.mkdir

    def ignoring_case(path, *arguments, **options):
        parent, name = os.path.split(os.path.abspath(path))
        if os.path.isdir(parent) and name.lower() in map(str.lower, os.listdir(parent)):
            raise FileExistsError(path)
        mkdir(path, *arguments, **options)

    monkeypatch.setattr(os, "mkdir", ignoring_case)


@pytest.mark.usefixtures("disk_that_ignores_case")
def test_values_that_differ_in_case_get_a_directory_each_on_any_disk():
    rows = [(host, str(n)) for n, host in enumerate(["Ex.com", "ex.com", "EX.COM"] * 2)]
    job = Job(indir=write("in", rows), outdir="out")
    job.run(parts="parquet", partition_by="field0", debug=True)
    assert len({name.lower() for name in parts()}) == 3
    assert sorted(map(tuple, open_dataset("out"))) == sorted(rows)
    found = duckdb.sql("SELECT field0, field1::text FROM 'out/*/*.parquet'").fetchall()
    assert sorted(found) == sorted(rows)


def test_duckdb_reads_a_directory_whose_value_is_not_utf8_or_is_cut():
    values = ["K\udcf6ln", r"K\xf6ln", "\udcf6" * 300, "é" * 300, "%" * 300]
    rows = [(value, str(n)) for n, value in enumerate(values)]
    job = Job(indir=write("in", rows), outdir="out")
    assert sorted(rows_of(job.run(parts="parquet", partition_by="field0", debug=True))) == sorted(
        rows
    )
    found = duckdb.sql("SELECT field0 FROM 'out/*/*.parquet' ORDER BY field1").fetchall()
    assert (found[:2], len(found)) == ([(r"K\xf6ln",)] * 2, 5)


@pytest.mark.parametrize("encoding", ["tsv", "parquet"])
def test_a_directory_of_nested_partitions_can_be_read_alone(encoding):
    rows = [("a", "x", "1"), ("a", "y", "2"), ("b", "x", "3")]
    job = Job(indir=write("in", rows), outdir="out", partition_by=["field0", "field1"])
    assert rows_of(job.run(parts=encoding, debug=True)) == rows
    assert list(open_dataset("out/field0=a")) == rows[:2]
    assert list(open_dataset("out/field0=a/field1=y")) == rows[1:2]
    assert list(open_dataset("out/*/field1=x")) == rows[::2]


def test_no_part_is_overwritten():
    write("out/part-00000", "old\n")
    run, _ = prepare(Job(indir=write("in", ROWS)))
    writer = Writer(run, Manifest(("key",)), "tsv")
    with pytest.raises(MRError, match="never overwritten"), writer.open("out", "part-00000", 1024):
        pass
    assert Path("out/part-00000").read_text() == "old\n"


def test_a_rewritten_part_keeps_its_times_in_any_zone():
    rows = [("timestamp", "k"), ("2024-03-01 01:00:00", "a"), ("2024-03-01T01:00:00Z", "a")]
    job = Job(indir=write("in", rows), format="tsv", outdir="out")
    job.run(parts="parquet", tz="Asia/Tokyo", debug=True)
    before = parquet.read_table("out/part-00000.parquet")
    run, _ = prepare(Job(indir="out"), tz="America/Lima")
    (split,) = run.splits
    Writer(run, split.manifest, "parquet").rewrite(split, "out", 1 << 20)
    assert parquet.read_table("out/part-00000.parquet") == before


def test_the_released_way_of_finishing_parts_still_works():
    run, engine = prepare(Job(indir=write("in", ROWS), outdir="out"), debug=True)
    finisher = Finisher(run, Manifest(run.plan[-1].emits), "parquet", "field0")
    with run.transaction() as transaction:
        driver = Driver(run, engine, transaction)
        plain = driver.run_steps(run.splits, unfinished=finisher.is_needed)
        manifest = finisher.finish(plain, driver.unfinished, transaction.directory)
        manifest.seal(transaction.directory)
        transaction.commit()
    assert [part.key for part in manifest.parts] == ["a", "b"]
    assert json.loads(Path("out/_schema.json").read_text())["version"] == 2
    assert list(open_dataset("out")) == ROWS
