"""A run reads the very files that it listed, or says which one changed."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

from mr_predefined import CopyMap, CopyReduce, UniqueCountReduce
from mrcore import Job, Mapper, MRError, open_dataset
from support import rows_of, write


def dataset(word, count=40):
    source = write("source", [(f"{word}{n}",) for n in range(count)])
    return Job(reducer=CopyReduce, indir=source, outdir="d", reducers=4).run(debug=True)


def count(path="d", **settings):
    return Job(mapper=CopyMap, indir=path).run(**{"debug": True, **settings}).records_in


def meanwhile(action):
    """A mapper that lets something happen to the files after the run has started."""

    class Slow(Mapper):
        def begin(self):
            action()

        def process(self, input, output):
            return input

    return Slow


def test_a_dataset_replaced_during_a_job():
    dataset("old")
    with pytest.raises(MRError, match=r"d/part-00001 was replaced"):
        Job(mapper=meanwhile(lambda: dataset("new")), indir="d").run(debug=True)


def test_a_dataset_replaced_during_a_slow_reading():
    dataset("old")
    rows = open_dataset("d").rows()
    assert next(rows)[0].startswith("old")
    dataset("new")
    with pytest.raises(MRError, match="was replaced"):
        next(row for row in rows if row[0].startswith("new"))


def rotate():
    os.rename("log.1", "log.2")
    os.rename("log", "log.1")
    write("log", [("c",)])


def rewrite(content):
    with open("log.1", "r+b") as file:
        file.truncate()
        file.write(content)


@pytest.mark.parametrize(
    "change",
    [rotate, lambda: os.remove("log.1"), lambda: rewrite(b""), lambda: rewrite(b"x\ny\nz\n")],
    ids=["renamed", "removed", "truncated", "truncated and grown again"],
)
def test_a_log_that_is_rotated_during_a_job(change):
    paths = [write("log", [("b",)]), write("log.1", [("a",)])]
    with pytest.raises(MRError, match=r"log\.1 was replaced"):
        Job(mapper=meanwhile(change), indir=paths).run(debug=True)


@pytest.mark.parametrize("place", [0, -2])
def test_a_long_file_that_is_rewritten_while_it_is_open(place):
    def edit():
        with open("log", "r+b") as file:
            file.seek(place, os.SEEK_END if place else os.SEEK_SET)
            file.write(b"x")

    with pytest.raises(MRError, match="log was replaced"):
        Job(mapper=meanwhile(edit), indir=write("log", b"a\n" * 5000)).run(debug=True)


def test_a_log_may_grow_during_a_job():
    def grow():
        with open("log.1", "a") as file:
            file.write("more\n")

    paths = [write("log", [("b",)]), write("log.1", [("a",)])]
    result = Job(mapper=meanwhile(grow), indir=paths).run(debug=True)
    assert rows_of(result) == [("b",), ("a",), ("more",)]


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("path", ["d", "d/part-*"])
def test_a_part_that_lies_there_twice(listed, path):
    dataset("a")
    listed or drop_the_list()
    write("d/part-00002.gz", gzip.compress(Path("d/part-00002").read_bytes()))
    with pytest.raises(MRError, match=r"part-00002 and d/part-00002.gz are one part twice"):
        count(path)
    assert count(sorted(Path("d").glob("part-*"))) == 40
    os.remove("d/part-00002")
    assert count(path) == 40


def drop_the_list():
    manifest = json.loads(Path("d/_schema.json").read_text())
    del manifest["parts"]
    write("d/_schema.json", json.dumps(manifest))


@pytest.mark.parametrize("with_success", [True, False])
def test_a_missing_part(with_success, capsys):
    dataset("a")
    first, lost = (Path(f"d/part-0000{n}").read_bytes().count(b"\n") for n in (0, 1))
    os.remove("d/part-00001")
    with_success or os.remove("d/_SUCCESS")
    with pytest.raises(MRError, match=r"d/part-00001 is missing.*mr repair"):
        count()
    assert count("d/part-00000") == first
    drop_the_list()
    assert count() == 40 - lost < 40
    assert ("has no _SUCCESS" in capsys.readouterr().err) != with_success


@pytest.mark.parametrize("change", [lambda lines: lines[1:], lambda lines: lines * 2])
@pytest.mark.parametrize("packed", [False, True])
def test_a_part_that_is_shorter_or_longer(change, packed):
    dataset("a")
    content = b"".join(change(Path("d/part-00003").read_bytes().splitlines(keepends=True)))
    os.remove("d/part-00003")
    write("d/part-00003" + ".gz" * packed, gzip.compress(content) if packed else content)
    for read in (count, lambda: list(open_dataset("d"))):
        with pytest.raises(MRError, match=r"d/part-00003\S* is cut short or changed"):
            read()


def test_a_part_of_the_right_size_with_other_records():
    dataset("a")
    write("d/part-00000", Path("d/part-00000").read_bytes().replace(b"\n", b" ", 1))
    with pytest.raises(MRError, match="39 records were read, but the input lists 40"):
        count()


@pytest.mark.parametrize("stray", ["day=1/part-00000", "part-00009", "deep/er/file"])
def test_what_the_manifest_does_not_list_is_named_and_not_read(stray, capsys):
    dataset("a")
    write(f"d/{stray}", [("stray",)])
    assert count() == 40
    assert f"d/{stray} is no part of its dataset" in capsys.readouterr().err


def test_a_large_result_gives_its_own_records_or_an_error():
    job = Job(mapper=CopyMap, outdir="out")
    first = job.run(indir=write("one", [("a" * 99_999,)] * 90), debug=True)
    assert next(iter(first))[0][0] == "a"
    job.run(indir=write("two", [("b" * 99_999,)] * 90), debug=True)
    with pytest.raises(MRError, match="was replaced"):
        first.records  # noqa: B018


def test_a_record_that_starts_with_a_bom_survives_in_a_dataset():
    write("in", [("x", "\ufeffa")])
    Job(mapper=CopyMap(2), indir="in", outdir="one").run(debug=True)
    shutil.copytree("one", "copy")
    swapped = type("Second", (Mapper,), {"fields": ("field1",), "process": lambda s, i, o: i})
    Job(mapper=swapped, indir="copy", outdir="two").run(debug=True)
    assert rows_of(Job(reducer=UniqueCountReduce, indir="two").run(debug=True)) == [
        ("\ufeffa", "1")
    ]


def test_a_dataset_inside_a_dataset_is_read_only_by_its_own_name(capsys):
    dataset("a")
    Job(indir=write("inner", [("b",)]), outdir="d/inner").run(debug=True)
    assert (count(), count("d/inner"), count("d/")) == (40, 1, 40)
    assert "d/inner/part-00000 is no part of its dataset" in capsys.readouterr().err
