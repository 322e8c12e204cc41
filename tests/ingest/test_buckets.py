"""An import from and to a store that is not this machine's files."""

import contextlib
import gzip
import io
from pathlib import Path
from zlib import crc32

import pytest

from ingest.tools import append, imported, lines, mr, rows
from mrcore.registry.loading import Registry
from mrcore.seams import Store, StoredFile


class Bucket(Store):
    name = "bucket"
    objects, fetched = {}, []

    def find(self, path):
        found = sorted((key, data) for key, data in self.objects.items() if key.startswith(path))
        return [StoredFile(key, len(data), f'"{crc32(data)}"') for key, data in found] or None

    def open(self, file, start=0):
        self.fetched.append(file.path)
        return contextlib.nullcontext(io.BytesIO(self.objects[file.path][start:]))

    def publish(self, directory, path):
        for file in Path(directory).iterdir():
            self.objects[f"{path}/{file.name}"] = file.read_bytes()


@pytest.fixture(autouse=True, params=[True, False], ids=["seekable", "not seekable"])
def _bucket(request, monkeypatch):
    find_store = Registry.find_store
    monkeypatch.setattr(
        Registry, "find_store", lambda self, s: Bucket if s == "bucket" else find_store(self, s)
    )
    for name, value in {"objects": {}, "fetched": [], "seekable": request.param}.items():
        monkeypatch.setattr(Bucket, name, value)


def put(name, text):
    Bucket.objects[f"bucket://b/in/{name}"] = gzip.compress(text.encode(), mtime=0)


@pytest.mark.parametrize("first", [[], ["--append"]], ids=["import", "append"])
@pytest.mark.parametrize("format", ["csv", "auto"])
def test_no_object_is_fetched_again(format, first):
    put("1", "a,b\n1,x\n")
    put("2", "a,b\n2,x")
    mr("import", "csv", "bucket://b/in", "-o", "logs", *first)
    Bucket.fetched.clear()
    append(format=[format], files=["bucket://b/in"])
    put("3", "a,b\n3,x\n")
    append(format=[format], files=["bucket://b/in"])
    assert set(Bucket.fetched) == {"bucket://b/in/3"}
    assert rows("a") == [["1"], ["2"], ["3"]]


def test_an_object_that_was_replaced_gives_its_new_lines():
    put("1", lines(7))
    append(files=["bucket://b/in"])
    put("2", lines(7))
    append(files=["bucket://b/in"])
    put("2", lines(7, 8))
    append(files=["bucket://b/in"])
    assert imported() == [7, 7, 8]


def test_an_import_into_a_bucket():
    put("1", lines(1, 2))
    mr("import", "nginx", "bucket://b/in", "-o", "bucket://b/out", "--parts", "gzip")
    assert rows("path", directory="bucket://b/out") == [["/1"], ["/2"]]


def test_an_object_that_its_path_rules_out_is_never_opened():
    for number, host in enumerate("abcde"):
        put(f"site={host}/log.gz", lines(number))
    question = ("summarize", "bucket://b/in", "--by", "path", "--where")
    assert mr(*question, "site=c").stdout == "/2\t1\n"
    assert set(Bucket.fetched) == {"bucket://b/in/site=c/log.gz"}


def test_a_stored_field_is_not_taken_for_the_directory_of_its_name():
    for folder in ("1", "2"):
        put(f"k={folder}/log.gz", "k,v\n2,x\n3,y\n")
    assert mr("summarize", "bucket://b/in", "--format", "csv", "--where", "k=2").stdout == "2\n"


def test_a_store_that_can_only_publish_is_not_appended_to():
    put("1", lines(1))
    words = ("import", "nginx", "bucket://b/in", "-o", "bucket://b/out", "--append")
    assert "can only replace a dataset whole" in mr(*words, status=1).stderr
