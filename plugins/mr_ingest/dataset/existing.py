"""Open a stored dataset that is about to be changed, and refuse one that is damaged."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import attrs

from mr_ingest.copying import CopyAll
from mr_ingest.dataset.commit import SUCCESS, Place, naming_full_disk
from mr_ingest.dataset.lines import part_number
from mr_ingest.logs import ledger
from mr_ingest.logs.ledger import Ledger
from mrcore import (
    Dataset,
    Job,
    MRError,
    open_dataset,
    printable,
)
from mrcore.cli import prepared
from mrcore.cli.commanding import reporter
from mrcore.seams import Clock, Layout, Manifest, Part, Run, Split, TsvBatch, read_manifest, union
from mrcore.storage.listing import read_records

# These are for the command's own run, and not for that on the dataset.
_NOT_INHERITED: dict[str, Any] = dict.fromkeys(["since", "until", "parts", "partition_by"])


class DamagedPart(MRError):
    """A part does not hold the records that it should."""

    def __init__(self, split: Split, finding: str) -> None:
        directory = split.file.path.removesuffix(_name_of(split)).rstrip("/")
        super().__init__(
            f"{printable(split.label)} is cut short or changed: {finding}. Restore it, or run"
            f" `mr repair {directory}`."
        )
        self.finding = finding


def _name_of(split: Split) -> str:
    """Return the path of a part's file below its dataset."""
    folder = os.path.dirname(split.part.name) if split.part else ""
    return os.path.join(folder, os.path.basename(split.file.path))


@contextlib.contextmanager
def run_on(place: Place) -> Iterator[Run]:
    """Give a run that would read a dataset, for its splits, settings and plugins."""
    job = Job(mapper=CopyAll(True), indir=place.directory)
    with prepared(job, hadoop_options=place.store.properties, **_NOT_INHERITED) as (run, _):
        yield run


@contextlib.contextmanager
def opened(place: Place) -> "Iterator[ExistingDataset | None]":
    """Give the dataset in a directory, or None if it holds none."""
    manifest = read_manifest(*place)
    if manifest is None:
        yield None
        return
    with run_on(place) as run, naming_full_disk(place.directory):
        yield ExistingDataset(place, manifest, run)


def read_part(run: Run, split: Split) -> Iterator[bytes]:
    """Yield a part's records as blocks of TSV, and raise an error if they are not as listed."""
    assert split.manifest is not None
    width = len(split.manifest.columns)
    records = 0
    for block in read_records([split], run.registry.part_format):
        lines = block.count(b"\n")
        if block.count(b"\t") != lines * (width - 1):
            raise DamagedPart(split, f"not every line has {width} fields")
        records += lines
        yield block
    if split.records not in (None, records):
        raise DamagedPart(split, f"it has {records:,} records, not those that were written")
    if split.is_plain and split.size:
        with split.store.open(split.file, split.size - 1) as end:
            if end.read(1) != b"\n":
                raise DamagedPart(split, "its last line has no end")


def listed_as_it_is(run: Run, split: Split, clock: Clock) -> Split:
    """Read a part that has no valid entry in the manifest, and return its split with one."""
    assert split.manifest is not None
    layout = Layout(split.manifest.columns)
    records = 0
    ranges = []
    for block in read_part(run, split):
        records += block.count(b"\n")
        ranges.append(clock.range_of(TsvBatch("", 0, 1, block, layout)))
    key = split.part.key if split.part else None
    part = Part(_name_of(split), records, split.size, union(ranges) or None, key=key)
    if split.part:
        part = part._replace(escaped=split.part.escaped, needs_version=split.part.needs_version)
    return attrs.evolve(split, part=part, records=records)


def next_part_number(place: Place) -> int:
    """Return a number above that of every file which is named like a part, listed or not."""
    files = place.store.find(place.directory) or ()
    return max((part_number(file.path) for file in files), default=-1) + 1


class ExistingDataset:
    """Holds the manifest, the parts and the ledger of a dataset, which agree with each other."""

    def __init__(self, place: Place, manifest: Manifest, run: Run) -> None:
        self.place = place
        self.directory = directory = place.directory
        self.manifest = manifest
        self.run = run
        # By the name that each has now, which is not the listed one if it was compressed by hand.
        self.splits = {os.path.relpath(split.file.path, directory): split for split in run.splits}
        self.is_listed = manifest.parts is not None
        if not self.is_listed:
            self._list_parts()
        self.parts = {name: split.part for name, split in self.splits.items() if split.part}
        self.records = sum(part.records or 0 for part in self.parts.values())

        self.ledger: Ledger | None = None
        content = place.read(ledger.name_in(manifest)) if manifest.importer else None
        if content is not None:
            self.ledger = ledger.parse_ledger(content, os.path.join(directory, ledger.NAME))
            self.ledger.check(directory, self.is_listed, self.records)
        # The sizes of the parts that were compressed or decompressed by hand.
        self.repacked = {
            name: self.splits[name].size for name, part in self.parts.items() if name != part.name
        }
        for name, size in self.repacked.items():
            if not self.ledger or self.ledger.checked.get(name) != size:
                for _ in read_part(run, self.splits[name]):
                    pass

    def newest_first(self) -> list[str]:
        """Return the names of the parts, from the one that was written last."""
        return sorted(self.parts, key=lambda n: (self.splits[n].file.modified, n), reverse=True)

    def reader(self, name: str, tz: str | None) -> Dataset:
        """Open one part as a dataset of its own, for its derived fields."""
        path = self.splits[name].file.path
        return open_dataset(path, tz=tz, hadoop_options=self.place.store.properties)

    def latest_time(self) -> int:
        """Return the last record's second, or 0. Timestamps with no zone are taken for UTC."""
        ends = {name: part.times[1] for name, part in self.parts.items() if part.times}
        last = max(ends.values(), default=None)
        names = {*(name for name in ends if ends[name] == last), *self.newest_first()[:1]}
        texts = (text for name in names for (text,) in self.reader(name, "UTC").rows("_time"))
        return max((int(text) for text in texts if text), default=0)

    def _list_parts(self) -> None:
        """Make the entries that a manifest of the first release lacks."""
        if self.manifest.partition or self.manifest.part_format != "tsv":
            raise MRError(
                f"the manifest of {self.directory} does not list its parts. Run"
                f" `mr repair {self.directory}`."
            )
        if self.place.read(SUCCESS) is None:
            raise MRError(
                f"{self.directory} has no _SUCCESS, so it may lack some of its parts. Restore it,"
                f" or run `mr repair {self.directory}`."
            )
        gaps = set(range(len(self.splits))) - set(map(part_number, self.splits))
        if gaps:
            reporter().warn(f"{self.directory} lacks part-{min(gaps):05}; its records stay lost")
        clock = Clock(self.run, self.manifest)
        for name, split in self.splits.items():
            self.splits[name] = listed_as_it_is(self.run, split, clock)
