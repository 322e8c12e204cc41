import csv
import io
import json
from decimal import Decimal

import pytest
from pyarrow import parquet

from mrcore import Job, Json, Mapper
from support import write

ROWS = [
    ("a", "1", "0.50", "true", "01234", "1709365657123456789"),
    ("-", "-2", "12345678901234567890.1", "false", "10", ""),
    ("=x", "-", "", "", "", "1709365657123456788"),
]
NAMES = ["text", "n", "exact", "flag", "zip", "id"]


def dataset(names, rows):
    schema = {"version": 1, "fields": [{"name": name} for name in names], "importer": None}
    write("set/_schema.json", json.dumps(schema))
    write("set/_SUCCESS", "")
    write("set/part-00000", rows)
    return "set"


def test_typed_json_lines(ask):
    lines = ask("show", dataset(NAMES, ROWS), "--as", "jsonl", "--typed").stdout.splitlines()
    assert [list(json.loads(line, parse_float=Decimal).values()) for line in lines] == [
        ["a", 1, Decimal("0.5"), True, "01234", 1709365657123456789],
        [None, -2, Decimal("12345678901234567890.1"), False, "10", None],
        ["=x", None, None, None, None, 1709365657123456788],
    ]


def test_typed_csv(ask):
    assert ask("show", dataset(NAMES, ROWS), "--as", "csv", "--typed").stdout.splitlines() == [
        "text,n,exact,flag,zip,id",
        "a,1,0.5,true,01234,1709365657123456789",
        ",-2,12345678901234567890.1,false,10,",
        "'=x,,,,,1709365657123456788",
    ]


@pytest.mark.parametrize("cell", ["x\r=1+1", "x\r\r@SUM(A1)", "x,\r-2+3"])
def test_a_carriage_return_starts_no_row_in_csv(ask, cell):
    sent = ask("show", write("in", [(cell, "y")]), "--as", "csv").stdout_bytes.decode()
    assert list(csv.reader(io.StringIO(sent, newline=""))) == [["field0", "field1"], [cell, "y"]]


def read_back(ask, names, rows):
    return parquet.read_table(
        io.BytesIO(ask("show", dataset(names, rows), "--as", "parquet").stdout_bytes)
    )


def test_parquet_loses_no_digit(ask):
    found = read_back(ask, NAMES, ROWS)
    assert [str(kind) for kind in found.schema.types] == [
        "string", "int64", "decimal128(38, 1)", "bool", "string", "decimal128(38, 0)",
    ]  # fmt: skip
    assert found["id"].to_pylist() == [1709365657123456789, None, 1709365657123456788]
    assert found["exact"].to_pylist() == [Decimal("0.5"), Decimal("12345678901234567890.1"), None]


def test_parquet_takes_any_bytes_and_any_number(ask):
    found = read_back(ask, ["text", "huge"], [("caf\udce9 é\0", "1e+400"), ("", "0.5")])
    assert found.to_pydict() == {"text": ["caf\\xe9 é\0", None], "huge": ["1" + "0" * 400, "0.5"]}


def test_parquet_in_several_groups_and_in_none(ask, monkeypatch):
    monkeypatch.setattr("mr_parts.parquet_writing._GROUP_BYTES", 200)
    rows = [(f"{n}.5",) for n in range(10)]
    assert read_back(ask, ["n"], rows)["n"].to_pylist() == [n + 0.5 for n in range(10)]
    assert read_back(ask, ["n"], []).to_pydict() == {"n": []}


class Declaring(Mapper):
    emits = {"code": str, "ratio": float, "tags": Json}

    def process(self, input, output):
        return [("12", 0.5, {"a": [1, "é"]}), ("13", float("inf"), "x")]


def test_declared_types_are_exported(ask):
    Job(mapper=Declaring, indir=write("in", "x\n"), outdir="out").run(debug=True)
    lines = ask("show", "out", "--as", "jsonl", "--typed").stdout.splitlines()
    assert list(map(json.loads, lines)) == [
        {"code": "12", "ratio": 0.5, "tags": {"a": [1, "é"]}},
        {"code": "13", "ratio": None, "tags": "x"},
    ]
    tags = ['{"a": [1, "é"]}', '"x"']
    rows = list(csv.reader(ask("show", "out", "--as", "csv", "--typed").stdout.splitlines()))
    assert rows[1:] == [["12", "0.5", tags[0]], ["13", "inf", tags[1]]]
    found = parquet.read_table(io.BytesIO(ask("show", "out", "--as", "parquet").stdout_bytes))
    assert found.to_pydict() == {"code": ["12", "13"], "ratio": [0.5, float("inf")], "tags": tags}
