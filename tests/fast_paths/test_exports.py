"""Exports and DataFrames that are made from blocks, and in workers, equal those made by row."""

import io
import random
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import click
import pandas
import pyarrow.parquet
import pytest
from click.testing import CliRunner

from mr_explore import rows as rows_module
from mr_explore.exporters.blocks import BlockConverter
from mr_explore.exporters.table import Table
from mr_explore.exporters.text import Csv, JsonLines, Tsv
from mr_explore.output import RowWriter
from mr_local import scanning
from mr_parts import parquet_reading
from mr_predefined import CopyMap, PickMap
from mrcore import Column, Job, encode, open_dataset
from mrcore.cli.app import cli
from mrcore.cli.terminal import Console
from mrcore.model import true_text, wire
from mrcore.model.expressions.evaluation import Search
from mrcore.seams import Manifest
from mrcore.streaming import batches, parsing, selection
from support import SAMPLE_LOG, write

PIECES = [
    "", "", "a", "-", "=", "+", "@", "\uff1d", " ", "\xa0", "\x1c", "5", ".", ",", ";", '"', "\0",
    "%s", "é", "😀", "\udcff", "\\", "\u2028", "\x85", "\x7f", "'",
]  # fmt: skip


@pytest.mark.parametrize("exporter", [Csv(), JsonLines(), Tsv()])
@pytest.mark.parametrize("names", [["=a%"], ["a", "b;", "c"]])
@pytest.mark.parametrize("separators", [[], ["\t", "\n", "\r", true_text.MARK]])
def test_converted_blocks_are_what_write_gives(exporter, names, separators):
    chance, pieces = random.Random(0), PIECES + separators
    rows = [["".join(chance.choices(pieces, k=3)) for _ in names] for _ in range(3000)]
    rows.append([""] * len(names))
    expected = io.BytesIO()
    exporter.write([Column(name) for name in names], rows, expected)
    convert = BlockConverter.of(exporter, names)
    block = encode(wire.join_rows(map(true_text.mark, row) for row in rows))
    assert convert.header + convert(block) + convert(b"") == expected.getvalue()


# Each column's declared type and its values. The last record has the last of each.
TYPED = {
    "whole": (None, ["1", "-0", "0", "-17", "-", ""]),
    "late_fraction": (None, ["1", "20"] * 2000 + ["1.50"]),
    "late_text": (None, ["1", "-"] * 2000 + ["007"]),
    "exact": ("number", ["1e+3", "-0.0", "0.10", "12345678901234567890123", "-"]),
    "rate": ("float", ["1", "1e+30", "nan", "-inf", ""]),
    "flag": (None, ["True", "false", "-"]),
    "day": ("date", ["2024-03-01", ""]),
    "list": ("json", ['[1,"a;b"]', '{"a":"\\t\\u00e9"}', "null", "-1", '"\\ud800"', "-"]),
    "none": (None, ["", "-"]),
}


def exported(capsysbinary, form, typed, names, rows, types):
    marked = [list(map(true_text.mark, row)) for row in rows]
    with click.Context(cli, obj=Console()):
        RowWriter(form, typed, False).export(names, lambda _: wire.blocks_of(marked), types)
    return capsysbinary.readouterr().out


@pytest.mark.parametrize("exporter", [Csv(), JsonLines(), Tsv()])
@pytest.mark.parametrize("names", [["whole"], ["text"], [*TYPED, "text"]])
@pytest.mark.parametrize("separators", [[], ["\t", "\n", "\r", true_text.MARK]])
def test_typed_blocks_are_what_write_typed_gives(
    capsysbinary, monkeypatch, exporter, names, separators
):
    monkeypatch.setattr(wire, "BLOCK_SIZE", 2000)
    chance, pieces = random.Random(0), PIECES + separators
    texts = ["plain"] * 500 + ["".join(chance.choices(pieces, k=2)) for _ in range(500)]
    kinds = {**TYPED, "text": (None, texts)}
    rows = [[chance.choice(kinds[name][1]) for name in names] for _ in range(2000)]
    rows.append([kinds[name][1][-1] for name in names])
    types = {name: kinds[name][0] for name in names if kinds[name][0]}
    expected = io.BytesIO()
    exporter.write_typed(names, rows, types, expected)
    monkeypatch.setattr(Column, "typed", None)
    assert exported(capsysbinary, exporter.name, True, names, rows, types) == expected.getvalue()


@pytest.mark.parametrize("last", [["a", "bc"], ["1", "22"], ["a", "", "b "], [*PIECES, "\t"]])
@pytest.mark.parametrize("count", [0, 3, 3000])
def test_a_table_of_blocks_is_that_of_rows(capsysbinary, monkeypatch, last, count):
    monkeypatch.setattr(wire, "BLOCK_SIZE", 200)
    chance, names = random.Random(0), ["n", "%s", "last"]
    rows = [[str(n), chance.choice(["", "%d", "x y"]), chance.choice(last)] for n in range(count)]
    expected = io.BytesIO()
    Table().write([Column(name) for name in names], rows, expected)
    monkeypatch.setattr(Table, "write", None)
    assert exported(capsysbinary, "table", False, names, rows, {}) == expected.getvalue()


@pytest.mark.parametrize("pattern", ["^$", "a.5", r"\\t", r"\t", "^-$|=$", r"(?<!a)\n", "'^a'"])
@pytest.mark.parametrize("names", [["a"], ["a", "b", "c"]])
def test_a_search_of_columns_finds_what_one_of_records_does(pattern, names):
    chance, search = random.Random(0), Search("--grep", names, pattern)
    found = set()
    for pieces in (PIECES, ["a", "5", "=", "\t", "\n", true_text.MARK]):
        rows = [["".join(chance.choices(pieces, k=3)) for _ in names] for _ in range(3000)]
        columns = [list(map(true_text.mark, column)) for column in zip(*rows, strict=True)]
        values = search._over_columns(columns)
        assert values == [search(*row) for row in rows]
        found.update(values)
    assert found == {"true", "false"}


def test_a_subclass_keeps_its_own_write():
    class Loud(Csv):
        def write(self, columns, rows, stream):
            stream.write(b"!")

    assert BlockConverter.of(Loud(), ["a"]) is None
    assert BlockConverter.of(Loud(), ["a"], typed=True) is None


def show(*words):
    done = CliRunner().invoke(cli, ["show", *map(str, words)], catch_exceptions=False)
    return done.exit_code, done.stdout_bytes, done.stderr


@pytest.fixture
def in_parallel(monkeypatch):
    """Run `mr show` in one process and in workers, check that they agree, and return the result."""

    def compare(*words):
        alone, counts, in_order = show(*words), [], scanning._in_order

        def watched(*arguments):
            counts.append(arguments[3])
            return in_order(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(scanning, "_in_order", watched)
            patch.setattr(scanning, "usable_cpus", lambda: 2)
            patch.setattr(scanning, "_SMALLEST_TASK", 20_000)
            patch.setattr(scanning, "_LARGEST_TASK", 50_000)
            together = show(*words)
        assert min(counts) > 1
        assert (together[0], together[2]) == (alone[0], alone[2])
        assert together[0] or together[1] == alone[1]
        return together

    return compare


@pytest.fixture
def log():
    lines = Path(SAMPLE_LOG).read_text().splitlines(keepends=True)
    lines[900:900] = ["junk\n", lines[0].replace("Mozilla", "with\ta TAB")]
    Path("access.log").write_text("".join(lines))
    return "access.log", "--format", "apache-combined"


@pytest.mark.parametrize(
    "options",
    [
        ["--as", "csv"],
        ["--as", "csv", "--typed"],
        ["--as", "jsonl", "--typed"],
        ["--as", "raw", "--grep", "^404$|TAB"],
        ["--where", "status=404", "--fields", "day,ip,path"],
        ["--since", "2024-03-02T10:00", "--sort", "result_size", "--limit", "7", "--as", "jsonl"],
    ],
)
def test_workers_give_the_same_records_and_messages(in_parallel, log, options):
    status, output, messages = in_parallel(*log, *options)
    assert status == 0
    assert output.count(b"\n") >= 7
    assert "901" in messages


def test_workers_give_the_same_parquet_file(in_parallel, log, monkeypatch):
    monkeypatch.setattr("mr_parts.parquet_writing._GROUP_BYTES", 30_000)
    file = pyarrow.parquet.ParquetFile(io.BytesIO(in_parallel(*log, "--as", "parquet")[1]))
    assert file.num_row_groups > 5


def test_workers_stop_at_too_many_rejects(in_parallel, log):
    status, _, messages = in_parallel(*log, "--max-bad", "0", "--as", "tsv")
    assert status == 1
    assert "901" in messages


def test_workers_read_a_dataset(in_parallel, log):
    Job(mapper=CopyMap(9), indir=log[0], format=log[2], outdir="logs").run(debug=True)
    assert in_parallel("logs", "--as", "csv")[1] == show(*log, "--as", "csv")[1]


@pytest.mark.parametrize("form", ["csv", "csv --typed"])
def test_a_reader_that_leaves_early_ends_the_workers(tmp_path, form):
    Path("big.log").write_bytes(Path(SAMPLE_LOG).read_bytes() * 40)
    (scratch := tmp_path / "scratch").mkdir()
    words = f"show big.log --format apache-combined --as {form}"
    command = f"{sys.executable} -m mrcore {words} | head -1"
    done = subprocess.run(
        ["sh", "-c", f"TMPDIR={scratch} {command}"], capture_output=True, timeout=60
    )
    assert (done.stdout[:3], done.stderr, list(scratch.iterdir())) == (b"ip,", b"", [])


@pytest.mark.parametrize("reverse", [False, True])
def test_a_limit_gives_the_start_of_the_whole_sort(monkeypatch, reverse):
    chance = random.Random(0)
    keys = ["", "-", "1", "1.0", "-2", "20ms", "b", "é", "2024-03-01T10:00:00Z"]
    lines = "".join(f"{chance.choice(keys)}\t{n}\n" for n in range(300)).encode()
    keyed = [rows_module.SortKeys(0, 0, 0, reverse).prefixed(lines)]
    whole = b"".join(rows_module.sorted_blocks(keyed)).splitlines()
    assert sorted(whole) == sorted(lines.splitlines())
    monkeypatch.setattr("mrcore.seams.sorted_lines", None)
    assert b"".join(rows_module.sorted_blocks(keyed, 120)).splitlines() == whole[:120]


COLUMNS = {
    "whole": ["1", "-7", "-", "1709365657123456789"],
    "fraction": ["0.5", "12", ""],
    "flag": ["true", "false", "-"],
    "text": ["a", "é", "007", "-", ""],
    "late": ["1"] * 200 + ["x"],
}


def stored(parts, odd):
    chance = random.Random(0)
    rows = [[chance.choice(values) for values in COLUMNS.values()] for _ in range(600)]
    rows[-1][-2:] = [odd, "x"]
    write("in/part-00000", rows)
    Manifest(tuple(COLUMNS)).seal("in")
    Job(mapper=CopyMap(5), indir="in", outdir="out").run(debug=True, parts=parts)
    return rows


@pytest.mark.parametrize("parts", ["tsv", "parquet"])
@pytest.mark.parametrize("odd", ["plain", "\udcff"])
@pytest.mark.parametrize("fields", [[], ["text", "whole"]])
def test_a_frame_has_the_values_of_a_typed_export(parts, odd, fields):
    columns, values = Column.typed(list(COLUMNS), stored(parts, odd))
    dtypes = {int: "Int64", Decimal: "float64", bool: "boolean", str: object}
    expected = {
        column.name: pandas.Series(cells, dtype=dtypes[column.type])
        for column, cells in zip(columns, zip(*values, strict=True), strict=True)
    }
    expected = pandas.DataFrame(expected)[fields or list(COLUMNS)]
    pandas.testing.assert_frame_equal(open_dataset("out").to_pandas(fields), expected)


def test_a_frame_of_parquet_splits_no_row_into_texts(monkeypatch):
    stored("parquet", "plain")
    monkeypatch.setattr(parquet_reading, "_texts", None)
    assert len(open_dataset("out").to_pandas()) == 600


@pytest.mark.parametrize("odd", ["plain", "\udcff"])
def test_exported_parquet_has_the_values_of_a_typed_export(monkeypatch, odd):
    monkeypatch.setattr("mr_parts.parquet_writing._GROUP_BYTES", 1000)
    _, values = Column.typed(list(COLUMNS), stored("tsv", odd))
    expected = [[r"\xff" if value == "\udcff" else value for value in row] for row in values]
    table = pyarrow.parquet.read_table(io.BytesIO(show("out", "--as", "parquet")[1]))
    assert [list(row.values()) for row in table.to_pylist()] == expected


@pytest.mark.parametrize("parts", ["tsv", "parquet", "raw"])
@pytest.mark.parametrize(
    "settings",
    [{"where": ["status=404"]}, {"since": "2024-03-03T19:00:07", "where": ["asset=true"]}],
)
def test_columns_that_are_cut_after_the_filter(monkeypatch, log, parts, settings):
    monkeypatch.setattr(parquet_reading, "_ROWS_PER_BATCH", 50)
    source = {"indir": log[0], "format": log[2]}
    if parts != "raw":
        Job(mapper=CopyMap(9), outdir="logs", **source).run(debug=True, parts=parts)
        source = {"indir": "logs"}
    job, cut = Job(mapper=PickMap("ua", "path", "status", "day"), **source), []
    kinds = {
        "parquet": parquet_reading._Rows,
        "tsv": batches.TsvBatch,
        "raw": parsing.PartlyParsedBatch,
    }
    kind = kinds[parts]
    cut_rows = kind.cut_rows
    monkeypatch.setattr(kind, "cut_rows", lambda *given: cut.append(1) or cut_rows(*given))
    fast = job.run(debug=True, memory="256K", **settings)
    assert cut

    monkeypatch.setattr(kind, "can_cut_rows", lambda *given: False)
    monkeypatch.setattr(parsing, "block_parser_of", lambda *given: None)
    monkeypatch.setattr(selection, "_constant_mask", lambda *given: None)
    reference = job.run(debug=True, **settings)
    assert fast.records == reference.records != []
    assert (fast.records_in, fast.notes) == (reference.records_in, reference.notes)
    assert fast.rejects == reference.rejects


def test_records_that_share_a_line_have_no_raw_form():
    write("events.json", '[{"a": 1}, {"a": 2}]\n')
    status, _, messages = show("events.json", "--format", "json", "--as", "raw")
    assert status == 1
    assert "several records on a line" in messages


@pytest.mark.parametrize("partition_by", [None, "flag"])
def test_parquet_rows_become_lines_without_being_split(monkeypatch, partition_by):
    rows = stored("tsv", "plain")
    copy = Job(mapper=CopyMap(5), indir="in", outdir="out")
    copy.run(debug=True, parts="parquet", partition_by=partition_by)
    monkeypatch.setattr(parquet_reading, "_texts", None)
    assert sorted(open_dataset("out").rows()) == sorted(rows)
    copied = Job(mapper=CopyMap(5), indir="out").run(debug=True)
    assert (sorted(map(list, copied.records)), copied.records_in) == (sorted(rows), 600)
