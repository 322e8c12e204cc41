"""A Parquet column has one type, whichever task wrote it and whichever way it is asked for."""

import io
import json
import subprocess
import sys
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from mr_parts.parquet import ParquetExporter
from mr_parts.writer import Writer
from mr_predefined import AggregateReduce, Count, Distinct, Max, Mean, PickMap, Share, Sum
from mrcore import Column, Job, Mapper, MRError, number, open_dataset
from support import rows_of, write

VALUES = {
    "bool": ["true", "false"],
    "capitalized": ["True", "False"],
    "int": ["1", "-20"],
    "long": ["123456789012345678"],
    "cents": ["1.50", "2.25"],
    "float": ["0.1", "3", "1e+30"],
    "decimal": ["12345678901234567890.5", "0.125"],
    "missing": ["", "-"],
    "text": ["007", "x"],
}


def types_in(source):
    return {field.name: str(field.type) for field in parquet.read_schema(source)}


def types_of_parts():
    """Return the types that all the parts share."""
    first, *others = map(types_in, sorted(Path("out").rglob("part-*.parquet")))
    assert all(other == first for other in others)
    del first["_mr_exact"]
    return first


def exported_types():
    dataset, stream = open_dataset("out"), io.BytesIO()
    ParquetExporter().write_typed(dataset.fields, list(dataset.rows()), dataset.types, stream)
    return types_in(stream)


KINDS_OF_A_PART = st.lists(st.sampled_from(sorted(VALUES)), min_size=1, max_size=2)


@given(st.lists(KINDS_OF_A_PART, min_size=1, max_size=3))
def test_parts_get_the_type_of_an_export_however_the_values_are_divided(kinds_of_parts):
    rows = [
        (str(part), value)
        for part, kinds in enumerate(kinds_of_parts)
        for kind in kinds
        for value in VALUES[kind]
    ]
    # Each partition infers its types alone, as each task does.
    job = Job(indir=write("in", rows), outdir="out")
    assert rows_of(job.run(parts="parquet", partition_by="field0", debug=True)) == rows
    assert types_of_parts()["field1"] == exported_types()["field1"]


def test_only_the_parts_that_disagree_are_rewritten(monkeypatch):
    rewritten, rewrite = [], Writer.rewrite

    def noting(self, split, *arguments):
        rewritten.append(split.part.key)
        return rewrite(self, split, *arguments)

    monkeypatch.setattr(Writer, "rewrite", noting)
    rows = [("a", "1.5"), ("b", "2"), ("c", "-"), ("c", "0.25"), ("c", "0.5")]
    job = Job(indir=write("in", [rows[0], ("a", "1.25"), *rows[1:]]), outdir="out")
    job.run(parts="parquet", partition_by="field0", debug=True)
    assert (rewritten, types_of_parts()) == (["b"], {"field1": "double"})


def test_tasks_in_other_processes_settle_on_one_type():
    rows = [(str(n), "x" * 50) for n in range(3000)] + [("0.5", "y")]
    job = Job(indir=write("in", rows), outdir="out")
    assert rows_of(job.run(parts="parquet", workers=2, memory="256K")) == rows
    assert len(list(Path("out").glob("part-*"))) == 2
    assert types_of_parts() == {"field0": "double", "field1": "string"}
    assert not list(Path("out").glob(".*"))


def test_true_is_a_boolean_that_only_new_readers_may_read():
    Job(indir=write("in", [("true",), ("False",)]), outdir="out").run(parts="parquet", debug=True)
    assert duckdb.sql("SELECT field0 FROM 'out/*.parquet'").fetchall() == [(True,), (False,)]
    assert json.loads(Path("out/_schema.json").read_text())["version"] == 3


class Declaring(Mapper):
    emits = {"s": str, "i": int, "f": float, "n": number, "b": bool, "d": date, "t": datetime}

    def process(self, input, output):
        zone = None if input[0] == "naive" else timezone(timedelta(hours=int(input[0])))
        yield "1", 2, 3.0, 4, True, date(2024, 3, 1), datetime(2024, 3, 1, 10, 0, 0, 5, zone)
        yield (None,) * 7


@pytest.mark.parametrize(
    ("lines", "time_type"),
    [("", "timestamp[us]"), ("naive\n", "timestamp[us]"), ("0\n9\n", "timestamp[us, tz=UTC]")],
)
def test_declared_types_hold_even_with_no_records(lines, time_type):
    job = Job(mapper=Declaring, indir=write("in", lines))
    assert job.run(outdir="out", parts="parquet", debug=True).records == job.run(debug=True).records
    wanted = ["string", "int64", "double", "double", "bool", "date32[day]", time_type]
    assert list(types_of_parts().values()) == list(exported_types().values()) == wanted


@pytest.mark.parametrize("sizes", [[], ["2", "4"], ["1", "2.5"]], ids=str)
def test_an_aggregator_gives_its_column_one_type_on_every_day(sizes):
    reducer = AggregateReduce(
        hits=Count(),
        kinds=Distinct("size"),
        mean=Mean("size"),
        share=Share("size>1"),
        total=Sum("size"),
        most=Max("size"),
    )
    source = write("in", [("key", "size"), *(("k", size) for size in sizes)])
    job = Job(mapper=PickMap("key", "size"), reducer=reducer, indir=source, format="tsv")
    assert job.run(outdir="out", parts="parquet", debug=True).records == job.run(debug=True).records
    wanted = ["string", "int64", "int64", *["double"] * 4]
    assert list(types_of_parts().values()) == list(exported_types().values()) == wanted


def test_a_sum_loses_no_digit_and_a_mean_is_always_a_double():
    reducer = AggregateReduce(total=Sum("field1"), mean=Mean("field1"))
    job = Job(reducer=reducer, indir=write("in", [("k", 2**53 + 1)]), outdir="out")
    job.run(parts="parquet", debug=True)
    assert types_of_parts() == {"field0": "string", "total": "int64", "mean": "double"}


def test_names_that_differ_only_in_case_are_kept_apart():
    rows = [("Time", "Host", "host", "Day"), ("2024-03-01T10:00:00Z", "a", "b", "c")]
    job = Job(indir=write("in", rows), format="tsv", outdir="out")
    assert rows_of(job.run(parts="parquet", partition_by="host", debug=True)) == rows[1:]
    assert list(types_of_parts()) == ["Time", "Host_2", "Day", "time_2"]


def test_the_exporter_takes_values_that_a_program_has_typed():
    stream = io.BytesIO()
    columns = [Column("n", int), Column("ok", bool), Column("code")]
    ParquetExporter().write(columns, [(1, True, "2"), (None, False, None)], stream)
    found = parquet.read_table(stream).to_pydict()
    assert found == {"n": [1, None], "ok": [True, False], "code": ["2", None]}


def test_pandas_is_not_loaded_unasked():
    write("in", b"timestamp\tn\tok\n2024-03-01T10:00:00Z\t1.5\ttrue\n\xff\t2.50\t-\n")
    program = (
        "import io, sys, mrcore; from mr_parts.parquet import ParquetExporter\n"
        "job = mrcore.Job(indir='in', format='tsv', outdir='out')\n"
        "result = job.run(parts='parquet', debug=True)\n"
        "rows = list(map(tuple, result))\n"
        "ParquetExporter().write_typed(result.fields, rows, {}, io.BytesIO())\n"
        "sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_a_file_with_other_columns_is_not_read_as_a_part():
    Job(indir=write("in", "1\n"), outdir="out").run(parts="parquet", debug=True)
    manifest = Path("out/_schema.json")
    manifest.write_text(manifest.read_text().replace('"int"', '"float"'))
    with pytest.raises(MRError, match="its columns or their types are not those"):
        list(open_dataset("out"))
