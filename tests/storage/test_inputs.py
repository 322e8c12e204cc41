"""Which files a job reads, in what order, and what it says of the others."""

import gzip
import os

import pytest

from mr_predefined import CopyMap, CopyReduce
from mrcore import Input, Job, MRError, Stage
from support import SAMPLE_LOG, mr, output, rows_of, write


def copied(*paths):
    return mr("run", "--map", "CopyMap", *(word for path in paths for word in ("-i", path)))


@pytest.fixture
def stored():
    Job(indir=write("source", [("a",), ("b",)]), outdir="data/set").run(debug=True)
    return "data/set"


def test_parts_may_be_compressed(stored):
    write(f"{stored}/part-00000.gz", gzip.compress(output(stored)))
    os.remove(f"{stored}/part-00000")
    assert copied(stored).stdout == mr("show", stored, "--as", "tsv").stdout == "a\nb\n"


def test_a_stray_file_in_a_dataset_is_named_and_not_read(stored):
    write(f"{stored}/more.tsv", [("c",)])
    done = copied(stored)
    assert done.stdout == "a\nb\n"
    assert "more.tsv is no part of its dataset" in done.stderr


def test_a_dataset_among_plain_files_is_named(stored):
    write("data/plain", [("c",)])
    assert "data holds the dataset data/set too" in copied("data").stderr


def test_a_wildcard_does_not_lead_into_hidden_directories(stored):
    write(f"{stored}/_rejected/part-00000", [("rejected",)])
    assert copied("data/**/part-*").stdout == "a\nb\n"
    assert copied(f"{stored}/_rejected/*").stdout == "rejected\n"


def test_map_only_output_is_in_the_order_of_the_inputs():
    first, second, third = (write(name, [(name,)]) for name in "abc")
    result = Job(indir=[first, Input(second, mapper=CopyMap), third]).run(debug=True)
    assert rows_of(result) == [("a",), ("b",), ("c",)]


@pytest.mark.parametrize("first", [b"BZh91AY&SY", b"\xff\xfea\0"])
def test_a_stored_record_may_look_like_the_start_of_another_kind_of_file(first):
    source = write("source", b"\xff\xff\n" + first + b"\n")
    Job(stages=[Stage(CopyMap, CopyReduce), Stage()], indir=source, outdir="one").run(debug=True)
    Job(indir="one", outdir="two").run(debug=True)
    assert output("two") == first + b"\n\xff\xff\n"


@pytest.mark.parametrize(
    ("content", "message"), [(b"a\t1\rb\t2\r", "CR alone"), ("a\n".encode("utf-16"), "iconv")]
)
def test_plain_text_that_would_be_misread_is_named(content, message):
    with pytest.raises(MRError, match=message):
        Job(indir=write("in", content)).run(debug=True)


def test_a_forgotten_format_is_suggested():
    assert "Did you mean --format apache-combined?" in copied(SAMPLE_LOG).stderr
    assert "warning" not in copied(write("words", [("two words",)])).stderr


def test_an_import_of_one_field_is_not_parsed_twice():
    assert "fields: name\n" in mr("import", "csv", write("in", "name\nx\ny\n"), "-o", "set").stderr
    assert rows_of(Job(indir="set", format="csv").run(debug=True)) == [("x",), ("y",)]
