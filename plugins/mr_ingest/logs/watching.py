"""Splits of logs that note, as a task reads them, what only an import needs."""

import glob
import os
import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from mr_ingest.logs.files import name_of
from mr_ingest.logs.fingerprints import Fingerprint, Fingerprinter, joined
from mr_ingest.logs.salvage import Salvage
from mr_ingest.time_index import Written
from mrcore.seams import Batch, Clock, Layout, Split, Task, Text, TsvBatch


class Seen(NamedTuple):
    """In one split."""

    start: int
    # Of the file, or of each member of an archive: the name and the fingerprint.
    logs: list[tuple[str, Fingerprint]]
    batches: list[Written]


@attrs.define(slots=False, eq=False)
class WatchedSplit(Split):
    """Salvages a damaged archive if asked to, and leaves what it has seen in `folder`."""

    salvage: bool = False
    number: int = 0
    folder: str | None = None
    clock: Clock | None = None
    _logs: list[tuple[str, Fingerprint]] = attrs.field(init=False, factory=list)

    @classmethod
    def of(cls, split: Split, **more: Any) -> "WatchedSplit":
        return cls(**attrs.asdict(split, recurse=False), **more)

    def texts(self, layout: Layout, task: Task) -> Iterator[Text]:
        salvage = Salvage(self.salvage)
        for member in salvage.members(self, task.block_size, task.advance):
            text, fingerprinter = self.text_of(member, layout), Fingerprinter(offset=self.start)
            blocks = salvage.blocks(text.blocks, member.name)
            yield text._replace(blocks=fingerprinter.watch(blocks) if self.folder else blocks)
            self._logs.append((name_of(self, member.name), fingerprinter.result()))
        task.tally.notes.update(salvage.warnings())

    def batches(self, layout: Layout, wanted: Sequence[int], task: Task) -> Iterator[Batch]:
        written = []
        for batch in super().batches(layout, wanted, task):
            if self.clock and isinstance(batch, TsvBatch):
                times = self.clock.range_of(batch)
                written.append(Written(batch.lines, len(batch.block), times))
            yield batch
        if self.folder:
            with open(f"{self.folder}/seen-{self.number:09}-{self.start:020}", "wb") as file:
                pickle.dump(Seen(self.start, self._logs, written), file)

    @staticmethod
    def collect(folder: str) -> list[Seen]:
        """In input order."""
        seen = []
        for name in sorted(glob.glob("seen-*", root_dir=folder)):
            with open(os.path.join(folder, name), "rb") as file:
                seen.append(pickle.load(file))
        return seen


def logs_of(seen: Iterable[Seen]) -> list[tuple[str, Fingerprint]]:
    """One for each log, from those of its splits."""
    logs: list[tuple[str, list[Fingerprint]]] = []
    for split in seen:
        for name, taken in split.logs:
            if not split.start:
                logs.append((name, []))
            logs[-1][1].append(taken)
    return [(name, joined(pieces)) for name, pieces in logs]
