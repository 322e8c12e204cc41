"""A file that is not text is never counted as lines, and text is never taken for such a file."""

import gzip
import io
import random
import sqlite3
import struct
import tarfile
import zipfile
import zlib

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest
from click.testing import CliRunner

from mrcore.cli.app import cli

TEXT = b"".join(b"line %d\tof text\n" % n for n in range(500))


def mr(command, *arguments):
    return CliRunner().invoke(cli, [command, *map(str, arguments)], catch_exceptions=False)


def written(write):
    write(pa.table({"n": range(50)}), stream := io.BytesIO())
    return stream.getvalue()


def zipped(name, content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("[Content_Types].xml" if "xl/" in name else "a.log", "x\n")
        archive.writestr(name, content)
    return stream.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as archive:
        (entry := tarfile.TarInfo("inner")).size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue()


def hadoop_block(codec):
    chunk = pa.compress(TEXT, codec, asbytes=True)
    return struct.pack(">II", len(TEXT), len(chunk)) + chunk


BINARY = {
    "Avro": b'Obj\x01\x04\x14avro.codec\x08null\x16avro.schema\x10"string"\0' + TEXT,
    "Snappy": b"\xff\x06\0\0sNaPpY" + pa.compress(TEXT, "snappy", asbytes=True),
    "Hadoop's Snappy": hadoop_block("snappy"),
    "Hadoop's LZ4": hadoop_block("lz4_raw"),
    "deflate": zlib.compress(TEXT),
    "LZ4": pa.compress(TEXT, "lz4", asbytes=True),
    "SequenceFile": b"SEQ\x06\x19org.apache.hadoop.io.Text" + TEXT,
    "Excel": zipped("xl/workbook.xml", "<workbook/>"),
    "PDF": b"%PDF-1.4\n1 0 obj\n",
    "PNG": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "JPEG": b"\xff\xd8\xff\xe0\0\x10JFIF\0\r\r",
    "ELF": b"\x7fELF\x02\x01\x01" + bytes(9),
    "journal": b"LPKSHHRH" + bytes(200),
    "wtmp": struct.pack("<hxxi32s4s32s", 7, 4242, b"pts/0", b"ts/0", b"ann").ljust(384, b"\0"),
    "a binary file": random.Random(1).randbytes(5000),
}
WRAPPERS = {"bare": bytes, "gzip": gzip.compress, "tar": tarred, "zip": lambda b: zipped("x", b)}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("kind", BINARY)
def test_a_binary_file_is_refused_by_its_kind(tmp_path, kind, wrapper):
    (path := tmp_path / "data").write_bytes(WRAPPERS[wrapper](BINARY[kind]))
    done = mr("summarize", path, "--workers", 1)
    assert (done.exit_code, done.stdout) == (1, "")
    assert kind in done.stderr.replace(str(tmp_path), "")
    assert " tr " not in done.stderr


@pytest.mark.parametrize(
    "command",
    [
        ["show"],
        ["summarize", "--format", "text"],
        ["summarize", "--format", "text(encoding='latin-1')"],
        ["summarize", "--by", "day"],
        ["import", "text", "-o", "-"],
    ],
)
def test_every_command_and_format_refuses_it(tmp_path, command):
    (tmp_path / "a.log").write_text('{"ts": "2024-03-01T10:00:00Z", "n": 1}\n')
    database = sqlite3.connect(tmp_path / "b.log")
    database.execute("create table t(x)")
    database.close()
    done = mr(*command, tmp_path)
    assert done.exit_code != 0
    assert "b.log is an SQLite database" in done.stderr


@pytest.mark.parametrize(
    ("kind", "write"), [("Parquet", pa.parquet.write_table), ("ORC", pa.orc.write_table)]
)
def test_a_compressed_table_is_refused(tmp_path, kind, write):
    (path := tmp_path / "t.gz").write_bytes(gzip.compress(written(write)))
    done = mr("summarize", path)
    assert done.exit_code == 1
    assert f"{kind} file" in done.stderr


@pytest.mark.parametrize(
    "start",
    [
        *(
            b"PAR1\t5",
            b"ORC\t5",
            b"ORCHID\x01red\x02blue",
            b"SEQ\t1",
            b"Obj\x01a",
            b"GIF89a x",
        ),
        *(b"x\x01y", b"x^2 \xe9", b"BM\t1", b"MZ\tMozambique", b"\xff\xfd caf\xe9"),
        *(bytes(count) + b"after a hole" for count in (1, 2, 3, 4, 7, 5000)),
        b"ORC\t1 before a hole" + bytes(5000),
        b"\x1b[31mred\x1b[0m\x07" * 50,
    ],
    ids=lambda start: repr(start[:12]),
)
def test_text_with_odd_bytes_stays_readable(tmp_path, start):
    (path := tmp_path / "log").write_bytes(start + b"\n" + TEXT)
    assert mr("summarize", path, "--format", "text", "--workers", 1).stdout == "501\n"
