"""Tests that a store lists truly, gives the very bytes that it listed, and commits atomically."""

import gzip
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from mr_conformance.components import Pairs
from mr_conformance.engines import PAIRS, lines_of, rows_of, sums_of
from mr_predefined import UniqueSumReduce
from mrcore import Job, MRError, open_dataset
from mrcore.seams import Store


def publish(store: Store, path: str, files: Mapping[str, bytes], commit: bool = True) -> None:
    with store.transaction(path, lambda: None, print) as transaction:
        for name, content in files.items():
            Path(transaction.directory, name).parent.mkdir(parents=True, exist_ok=True)
            Path(transaction.directory, name).write_bytes(content)
        if commit:
            transaction.commit()


class StoreSuite:
    """Define the fixtures `store`, an instance, and `root`, the URL of a directory to work in.

    Define `settings` too if jobs need any, such as `hadoop_options` for -D, to reach the store.
    """

    @pytest.fixture
    def store(self) -> Store:
        raise NotImplementedError

    @pytest.fixture
    def root(self) -> str:
        raise NotImplementedError

    @pytest.fixture
    def settings(self) -> dict[str, Any]:
        return {}

    def test_files_are_listed_in_order_with_their_sizes(self, store: Store, root: str) -> None:
        publish(store, f"{root}/in", {"b.log": b"22", "a é.log": b"1", "deep/c.txt": b""})

        def found(path: str) -> list[tuple[str, int]] | None:
            files = store.find(f"{root}/{path}")
            return files and [(file.path.rpartition("/in/")[2], file.size) for file in files]  # type: ignore[return-value]

        assert found("in") == [("a é.log", 1), ("b.log", 2), ("deep/c.txt", 0)]
        assert found("in/*.log") == [("a é.log", 1), ("b.log", 2)]
        assert found("in/b.log") == [("b.log", 2)]
        assert found("i") is found("in/*.gz") is None
        assert sorted(store.entries(f"{root}/in")) == ["a é.log", "b.log", "deep"]

    def test_a_file_opens_at_any_byte_in_any_process(self, store: Store, root: str) -> None:
        publish(store, f"{root}/in", {"a": b"0123456789", "b": b"xy"})
        files = store.find(f"{root}/in") or []
        copy, file = pickle.loads(pickle.dumps((store, files[0])))
        with copy.open(file, 7) as stream:
            assert stream.read() == b"789"
        assert [stream.read() for stream in store.open_each(files)] == [b"0123456789", b"xy"]

    def test_a_replaced_file_never_gives_the_new_bytes(self, store: Store, root: str) -> None:
        publish(store, f"{root}/in", {"a": b"old"})
        (file,) = store.find(f"{root}/in") or []
        publish(store, f"{root}/in", {"a": b"new"})
        try:
            with store.open(file) as stream:
                content = stream.read()
        except MRError:
            return
        assert content == b"old"

    def test_a_job_reads_and_replaces_datasets(
        self, store: Store, root: str, settings: Any
    ) -> None:
        files = {
            "one": lines_of(PAIRS[:9]),
            "two.gz": gzip.compress(lines_of(PAIRS[9:])),
            "_x": b"?",
        }
        publish(store, f"{root}/in", files)
        job = Job(mapper=Pairs, reducer=UniqueSumReduce, outdir=f"{root}/out")
        assert len(job.run(indir=f"{root}/in/one", reducers=3, **settings).records) > 1
        assert rows_of(job.run(indir=f"{root}/in", **settings)) == sums_of(PAIRS)
        dataset = open_dataset(f"{root}/out", **settings)
        assert (dataset.fields, list(map(tuple, dataset))) == (("key", "value"), sums_of(PAIRS))

    def test_a_run_that_does_not_commit_changes_nothing(
        self, store: Store, root: str, tmp_path: Path, settings: Any
    ) -> None:
        source = tmp_path / "source"
        source.write_bytes(b"a\t1\n")
        job = Job(mapper=Pairs, indir=source, outdir=f"{root}/out")
        job.run(**settings)
        publish(store, f"{root}/out", {"part-00000": b"b\t2\n"}, commit=False)
        source.write_bytes(b"c\t3\nfail\t4\n")
        with pytest.raises(MRError, match="on purpose"):
            job.run(**settings)
        assert list(open_dataset(f"{root}/out", **settings).rows()) == [["a", "1"]]

    def test_inputs_and_foreign_files_are_not_replaced(
        self, store: Store, root: str, tmp_path: Path, settings: Any
    ) -> None:
        publish(store, f"{root}/mine", {"notes": b"a\t1\n"})
        source = tmp_path / "source"
        source.write_bytes(b"a\t1\n")
        with pytest.raises(MRError, match="holds an input"):
            Job(indir=f"{root}/mine/notes", outdir=f"{root}/mine").run(force=True, **settings)
        with pytest.raises(MRError, match=r"notes.*--force"):
            Job(indir=source, outdir=f"{root}/mine").run(**settings)
        assert store.entries(f"{root}/mine") == ["notes"]
