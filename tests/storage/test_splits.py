"""Where files are cut and joined makes no difference."""

import gzip
import io
import lzma
import os
import tarfile

import pytest

from mr_parts import hive
from mr_predefined import CopyMap
from mrcore import Job, MRError, open_dataset
from support import rows_of, write

LINES = b"".join(b"%d\n" % (n * 7919 % 100_003) for n in range(4000))


def tarred(content):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        (member := tarfile.TarInfo("log")).size = len(content)
        tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


@pytest.mark.parametrize(
    "pack", [gzip.compress, lzma.compress, tarred, lambda b: gzip.compress(tarred(b))]
)
def test_a_packed_file_is_never_cut(pack):
    result = Job(mapper=CopyMap, indir=write("in", pack(LINES))).run(workers=2, memory="8K")
    assert "".join(f"{text}\n" for (text,) in rows_of(result)).encode() == LINES


def test_only_a_files_first_bom_is_dropped_wherever_it_is_cut():
    result = Job(mapper=CopyMap, indir=write("in", "\ufeffa\n".encode() * 2000)).run(
        workers=2, memory="8K"
    )
    assert rows_of(result) == [("a",)] + [("\ufeffa",)] * 1999


def test_files_with_no_last_line_end_do_not_run_together():
    paths = [write("one", b"a\nb"), write("two", b"c")]
    assert list(open_dataset(paths).rows()) == [["a"], ["b"], ["c"]]


def test_an_empty_output_is_a_dataset_of_one_empty_part():
    Job(mapper=CopyMap, indir=write("in", b""), outdir="out").run(debug=True)
    assert sorted(os.listdir("out")) == ["_SUCCESS", "_schema.json", "part-00000"]
    assert list(open_dataset("out")) == []


def test_strays_are_counted(capsys):
    Job(indir=write("in", b"a\n"), outdir="out").run(debug=True)
    for name in "xyz":
        write(f"out/{name}", b"")
    open_dataset("out")
    assert "out/x (and 2 more) is no part" in capsys.readouterr().err


def test_raw_utf16_gets_other_advice_than_plain():
    path = write("in", "a,b\n".encode("utf-16"))
    for format, advice in (("csv", "--encoding utf-16"), (None, "iconv")):
        with pytest.raises(MRError, match=advice):
            Job(indir=path, format=format).run(debug=True)


@pytest.mark.parametrize(
    ("field", "value", "name"),
    [
        ("_id", "a/b", "%5Fid=a%2Fb"),
        ("k", "", "k=__HIVE_DEFAULT_PARTITION__"),
        ("k", "10:00", "k=10%3A00"),
    ],
)
def test_a_partitions_name_is_visible_and_gives_its_key_back(field, value, name):
    assert hive.directory_name(field, value) == name
    assert hive.keys_of(f"d/{name}/part") == {field: value}
