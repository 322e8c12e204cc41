"""Files as they come: the same log, saved in any way, gives the same records."""

import bz2
import gzip
import lzma
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from ingest.tools import mr as mr_here
from mrcore import Job, MRError
from mrcore.model import wire
from support import log_line, mr, output, write

LOG = "".join(log_line(f"/café/{n}", second=n) for n in range(300)).encode()
HALF = LOG.index(b"\n", len(LOG) // 2) + 1


def zstd(data):
    with xopen("scratch.zst", "wb", threads=0) as file:
        file.write(data)
    return Path("scratch.zst").read_bytes()


def skippable(kind):
    return bytes([kind]) + b"\x2a\x4d\x18\4\0\0\0" + b"size"


CODECS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd}
FORMS = {
    **{name: lambda f=f: f(LOG[:100]) + f(LOG[100:]) for name, f in CODECS.items()},
    "padded xz": lambda: b"".join(lzma.compress(p) + bytes(8) for p in (LOG[:100], LOG[100:])),
    "pzstd": lambda: skippable(0x50) + zstd(LOG[:100]) + skippable(0x5F) + zstd(LOG[100:]),
    "gzipped twice": lambda: gzip.compress(gzip.compress(LOG)),
    "crlf": lambda: LOG.replace(b"\n", b"\r\n"),
    "bom": lambda: wire.BOM + LOG,
    "no-final-newline": lambda: LOG[:-1],
    "blank-lines": lambda: LOG.replace(b"\n", b"\n\n"),
    "nuls": lambda: b"\0" * 300_000 + LOG[:HALF] + b"\0" * 5 + LOG[HALF:] + b"\0" * 9,
}


def records(path, **settings):
    return Job(indir=path, format="apache-combined").run(debug=True, **settings).records


@pytest.fixture
def clean():
    return records(write("clean.log", LOG))


@pytest.mark.parametrize("form", FORMS)
def test_from_a_file_whatever_its_name_and_from_stdin(form, clean):
    path = write("access.log.gz.1", FORMS[form]())
    assert records(path) == records(path, memory="4K") == clean
    piped = mr("import", "nginx", input=path.read_bytes().decode(errors="surrogateescape"))
    assert [tuple(line.split("\t")) for line in piped.stdout.splitlines()] == clean


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
def test_other_encodings(encoding, clean):
    path = write("log", LOG.decode().encode(encoding))
    assert records(path, encoding=encoding, memory="4K") == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [(LOG.decode().encode("utf-16"), "--encoding utf-16"), (LOG.replace(b"\n", b"\r"), "CR alone")],
    ids=["utf-16", "cr"],
)
def test_text_that_would_be_misread_is_named(content, message):
    with pytest.raises(MRError, match=message):
        records(write("log", content))


def test_any_locale_and_time_zone():
    arguments = ("summarize", "--format", "nginx", "--by", "hour", "--by", "section", "-i")
    odd = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TZ": "X-9"}
    assert mr(*arguments, write("é.log", LOG), env=odd).stdout == "10\tcafé\t300\n"


@pytest.mark.parametrize("codec", CODECS)
def test_a_truncated_archive_fails_and_is_named_or_is_salvaged(codec, clean):
    path = write("cut.log.2", CODECS[codec](LOG[: HALF + 9]) + CODECS[codec](LOG[HALF + 9 :])[:25])
    failed = mr_here("import", "nginx", path, "-o", "logs", status=1)
    assert "cut.log.2 is truncated or damaged" in failed.stderr
    assert not Path("logs").exists()
    salvaged = mr_here("import", "nginx", path, "--salvage")
    assert salvaged.stdout.splitlines() == ["\t".join(r) for r in clean[: LOG[:HALF].count(b"\n")]]
    assert "only its readable whole lines" in salvaged.stderr


@pytest.mark.parametrize("place", [0, 11], ids=["magic", "header"])
@pytest.mark.parametrize("mode", [[], ["--append"]], ids=["import", "append"])
@pytest.mark.parametrize("codec", ["bz2", "xz"])
def test_so_is_one_whose_second_stream_is_damaged(codec, mode, place):
    second = bytearray(CODECS[codec](LOG[HALF:]))
    second[place] ^= 0x41
    command = ("import", "nginx", write("bad", CODECS[codec](LOG[:HALF]) + second), "-o", "logs")
    assert "bad is truncated or damaged" in mr_here(*command, *mode, status=1).stderr
    mr_here(*command, *mode, "--salvage")
    assert output("logs").count(b"\n") >= LOG[:HALF].count(b"\n")


def test_a_line_at_the_limit_is_read_and_one_past_it_is_refused():
    padding = wire.LINE_LIMIT - len(log_line("/")) + 1
    (record,) = records(write("log", log_line("/" + "a" * padding).encode()))
    assert len(record.request) > padding
    with pytest.raises(MRError, match=r"log, line 2: .*limit of 16 MB"):
        records(write("log", (log_line() + log_line("/" + "a" * (padding + 1))).encode()))


def test_an_endless_line_on_stdin_is_refused():
    with subprocess.Popen(["tr", "\\0", "a"], stdin=open("/dev/zero"), stdout=-1) as endless:
        done = mr("import", "nginx", input=None, stdin=endless.stdout, status=1)
        endless.kill()
    assert "stdin, line 1" in done.stderr


def test_a_hole_longer_than_the_line_limit_is_skipped(clean):
    with open("sparse.log", "wb") as file:
        file.seek(3 * wire.LINE_LIMIT)
        file.write(LOG)
    mr("import", "nginx", "sparse.log", "-o", "logs")
    assert output("logs").count(b"\n") == len(clean)


@given(st.lists(st.sampled_from([b"a", b"\n", b"\r", b"\0", b"\xef", b"\xbb", b"\xbf", b"\r\n"])))
def test_where_reads_end_makes_no_difference(chunks):
    def read(pieces):
        return b"".join(wire.input_blocks(pieces, drop_bom=True, drop_nuls=True))

    assert read(chunks) == read([b"".join(chunks)])
