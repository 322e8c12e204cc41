"""A local dataset that is about to be revised, checked so that damage is never built upon."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

from mr_ingest.dataset.lines import lines_of, part_number
from mr_ingest.logs import ledger
from mr_ingest.logs.ledger import Ledger
from mrcore import (
    Dataset,
    Emitted,
    Job,
    Mapper,
    MRError,
    Names,
    Record,
    UsageError,
    open_dataset,
    passthrough,
    printable,
)
from mrcore.cli import component_class, prepared, say
from mrcore.seams import (
    Batch,
    Clock,
    Manifest,
    Part,
    Run,
    Split,
    Store,
    Task,
    read_manifest,
    union,
)

# These are for the command's own run, and not for that on the dataset.
_NOT_INHERITED: dict[str, Any] = dict.fromkeys(["since", "until", "parts", "partition_by"])


def local_store() -> Store:
    store: Store = component_class("file", "store")({})
    return store


def local_directory(path: str | None, refusal: str) -> str:
    directory = (path or "-").removeprefix("file://")
    if directory == "-" or "://" in directory:
        raise UsageError(refusal)
    return directory


@contextlib.contextmanager
def opened(directory: str) -> "Iterator[ExistingDataset | None]":
    """None if the directory holds no dataset."""
    if manifest := read_manifest(local_store(), directory):
        with prepared(Job(mapper=CopyAll(True), indir=directory), **_NOT_INHERITED) as (run, _):
            yield ExistingDataset(directory, manifest, run)
    else:
        yield None


class ExistingDataset:
    def __init__(self, directory: str, manifest: Manifest, run: Run) -> None:
        self.directory, self.manifest, self.run = directory, manifest, run
        # By the name that each has now, which is not the listed one if it was compressed by hand.
        self._splits = {os.path.relpath(s.file.path, directory): s for s in run.splits}
        self.is_listed = manifest.parts is not None
        if not self.is_listed:
            self._check_unlisted()
        self.parts = {name: s.part or self._counted(name, s) for name, s in self._splits.items()}
        self.records = sum(part.records or 0 for part in self.parts.values())
        self.ledger: Ledger | None = None
        if manifest.importer and os.path.exists(os.path.join(directory, ledger.NAME)):
            self.ledger = ledger.read_ledger(directory, self.is_listed, self.records)
        # The sizes of those that are not as they were written.
        self.repacked = {
            name: self.size(name) for name, part in self.parts.items() if name != part.name
        }
        for name, size in self.repacked.items():
            if not self.ledger or self.ledger.checked.get(name) != size:
                sum(1 for _ in self.blocks(name))

    def size(self, name: str) -> int:
        return self._splits[name].file.size

    def newest_first(self) -> list[str]:
        return sorted(self.parts, key=lambda n: (self._splits[n].file.modified, n), reverse=True)

    def blocks(self, name: str) -> Iterator[bytes]:
        """A part's records, as TSV."""
        split, records = self._splits[name], 0
        for _, block in self._read(split):
            records += block.count(b"\n")
            yield block
        if records != self.parts[name].records:
            raise _changed(split, f"it has {records:,} records, not those that were written")

    def reader(self, name: str, tz: str | None) -> Dataset:
        """A part as a dataset of its own, for its derived fields."""
        return open_dataset(self._splits[name].file.path, tz=tz)

    def latest_time(self) -> int:
        """In seconds, with timestamps that have no zone taken for UTC; 0 if it is not known."""
        ends = {name: part.times[1] for name, part in self.parts.items() if part.times}
        last = max(ends.values(), default=None)
        names = {*(name for name in ends if ends[name] == last), *self.newest_first()[:1]}
        texts = (text for name in names for (text,) in self.reader(name, "UTC").rows("_time"))
        return max(map(int, filter(None, texts)), default=0)

    def _read(self, split: Split) -> Iterator[tuple[Batch, bytes]]:
        layout = self.run.plan[0].mappers[split.source].layout
        width = len(layout.columns)
        for batch in split.batches(layout, range(width), Task({}, None, 1 << 30, len)):
            block = lines_of(batch, width)
            if block.count(b"\t") != block.count(b"\n") * (width - 1):
                raise _changed(split, f"not every line has {width} fields")
            yield batch, block

    def _counted(self, name: str, split: Split) -> Part:
        clock = Clock(self.run, self.manifest)
        found = [(block.count(b"\n"), clock.range_of(batch)) for batch, block in self._read(split)]
        if split.is_plain and split.size:
            with split.store.open(split.file, split.size - 1) as end:
                if end.read(1) != b"\n":
                    raise _changed(split, "its last line has no end")
        times = union(times for _, times in found) or None
        return Part(name, sum(records for records, _ in found), split.size, times)

    def _check_unlisted(self) -> None:
        if not os.path.exists(os.path.join(self.directory, "_SUCCESS")):
            raise MRError(
                f"{self.directory} has no _SUCCESS, so it may lack some of its parts. Restore it;"
                " or if it is whole, create that file, empty."
            )
        if gaps := _gaps(list(self._splits)):
            say(f"warning: {self.directory} lacks part-{gaps[0]:05}; its records stay lost")


def _gaps(names: Sequence[str]) -> list[int]:
    return sorted(set(range(len(names))) - set(map(part_number, names)))


def _changed(split: Split, finding: str) -> MRError:
    return MRError(f"{printable(split.label)} is cut short or changed: {finding}. Restore it.")


class CopyAll(Mapper):
    """Copies every field, and into a dataset the hidden ones too."""

    def __init__(self, with_hidden: bool) -> None:
        self.with_hidden = with_hidden

    def bind(self, input_names: Names) -> Sequence[str]:
        self.fields = (*input_names, *input_names.hidden * self.with_hidden) or ("field0",)
        return self.fields

    @passthrough
    def process(self, input: Record, output: Record) -> Emitted:
        return input
