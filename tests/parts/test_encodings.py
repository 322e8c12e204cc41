"""Every encoding gives a job the same texts, and other tools real types."""

import gzip
import io
import json
import threading
from datetime import datetime, timezone
from pathlib import Path

import duckdb
import pandas
import pyarrow.parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mr_predefined import CopyMap, PickMap, UniqueCountReduce
from mrcore import Job, MRError, open_dataset
from mrcore.seams import Split
from support import SAMPLE_LOG, mr, output, rows_of, write

ENCODINGS = ["gzip", "zstd", "parquet"]
NUMBERS = ["", "-", "0", "-0", "7", "007", "-12", "1.5", "1.50", "0.1", "1e+30", "9" * 25, "+1"]
ODD = ["\ufeffa", "\udcff", "caf\udce9 x", '"q"', "a,b", "\0", "\\", "é", "NULL", " "]
COLUMN = st.sampled_from(
    [NUMBERS[:3] + NUMBERS[4:5], ["1.5", "0.1", "-", "1.50"], NUMBERS, ODD + NUMBERS]
)


@pytest.mark.slow
@pytest.mark.parametrize("parts", ENCODINGS)
@given(st.lists(COLUMN, min_size=1, max_size=3).flatmap(
    lambda columns: st.lists(st.tuples(*map(st.sampled_from, columns)), max_size=8)
))  # fmt: skip
@example([("\ufeffa",), ("",), ("\udcff",)])
def test_a_job_sees_the_same_texts(parts, rows):
    width = len(rows[0]) if rows else 1
    source = write("in", [("x", *row) for row in rows])
    job = Job(mapper=PickMap(*range(1, width + 1)), indir=source, outdir="out")
    assert rows_of(job.run(parts=parts, debug=True)) == rows
    assert rows_of(Job(indir="out").run(debug=True)) == rows
    last = Job(mapper=PickMap(width - 1), indir="out").run(debug=True)
    assert rows_of(last) == [row[-1:] for row in rows]


def test_duckdb_and_pandas_read_parquet_as_it_lies(logs):
    Job(indir=logs, outdir="out").run(parts="parquet", debug=True)
    assert [path.name for path in Path("out").glob("part-*")] == ["part-00000.parquet"]
    rows = list(open_dataset(logs).rows("status", "result_size", "time"))
    sizes = [int(size) for _, size, _ in rows if size != "-"]
    query = "SELECT sum(status), sum(result_size), count(result_size), epoch(min(time))"
    assert duckdb.sql(f"{query} FROM 'out/*.parquet'").fetchall()[0] == (
        sum(int(row[0]) for row in rows),
        sum(sizes),
        len(sizes),
        min(int(row[2]) for row in rows),
    )
    frame = pandas.read_parquet("out")
    assert frame.time[0] == datetime.fromtimestamp(int(rows[0][2]), timezone.utc)
    assert frame.status.dtype == "int64"


def test_bytes_that_are_not_utf8_do_not_spoil_the_file():
    Job(indir=write("in", b"caf\xe9\t1\nok\t2\n"), outdir="out").run(parts="parquet", debug=True)
    found = duckdb.sql("SELECT field0, field1 FROM 'out/*.parquet'").fetchall()
    assert found == [(r"caf\xe9", 1), ("ok", 2)]


@pytest.mark.parametrize(("parts", "version"), [("gzip", 1), ("zstd", 1), ("parquet", 2)])
def test_version_2_is_only_for_what_version_1_would_misread(parts, version):
    mr("run", "--map", "CopyMap", "-i", write("in", [("a",)]), "-o", "out", "--parts", parts)
    assert json.loads(Path("out/_schema.json").read_text())["version"] == version
    assert mr("show", "out", "--as", "tsv").stdout == "a\n"


@pytest.mark.parametrize("parts", ENCODINGS)
def test_a_damaged_part_is_named(parts, logs):
    Job(indir=logs, outdir="out").run(parts=parts, debug=True)
    (part,) = Path("out").glob("part-*")
    content = part.read_bytes()
    part.write_bytes(content[:900] + bytes(50) + content[950:])
    with pytest.raises(MRError, match=rf"{part} is (truncated or )?damaged"):
        Job(indir="out").run(debug=True)


def test_a_gzip_part_may_be_unpacked_by_hand(logs):
    Job(indir=logs, outdir="out").run(parts="gzip", debug=True)
    write("out/part-00000", gzip.decompress(Path("out/part-00000.gz").read_bytes()))
    Path("out/part-00000.gz").unlink()
    assert output("out") == output(logs)
    assert Job(mapper=CopyMap, indir="out").run(debug=True).records_in == 1000


def test_an_unknown_encoding_is_refused_before_any_work():
    with pytest.raises(MRError, match="Did you mean 'parquet'"):
        Job(indir=SAMPLE_LOG, reducer=UniqueCountReduce, outdir="out").run(parts="parket")


@pytest.mark.parametrize("path", ["out", "other.parquet"])
def test_parquet_is_read_in_the_calling_thread(monkeypatch, path):
    """A thread of pyarrow's that holds the stream at exit aborts the process."""
    mr("run", "--map", "CopyMap", "-i", write("in", [("a",)]), "-o", "out", "--parts", "parquet")
    pyarrow.parquet.write_table(pyarrow.table({"x": ["a"]}), "other.parquet")
    dataset, threads = open_dataset(path), set()

    class Watched(io.FileIO):
        def read(self, size=-1):
            threads.add(threading.current_thread())
            return super().read(size)

    monkeypatch.setattr(Split, "open_seekable", lambda split: Watched(split.file.path))
    assert list(dataset.rows()) == [["a"]]
    assert threads == {threading.current_thread()}
