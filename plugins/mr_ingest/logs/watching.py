"""Fingerprint the logs of a plain import inside the tasks, so that they are read only once."""

import glob
import os
import pickle
from collections.abc import Iterator
from typing import Any

import attrs

from mr_ingest.logs.files import name_of
from mr_ingest.logs.fingerprints import Fingerprint, Fingerprinter, joined
from mr_ingest.logs.salvage import Salvage
from mrcore.seams import Layout, Split, Task, Text


@attrs.define(slots=False, eq=False)
class WatchedSplit(Split):
    """Salvages a damaged archive if asked to, and saves its logs' fingerprints in `folder`."""

    salvage: bool = False
    # The file's place in the input.
    number: int = 0
    folder: str | None = None

    @classmethod
    def of(cls, split: Split, **more: Any) -> "WatchedSplit":
        return cls(**attrs.asdict(split, recurse=False), **more)

    def texts(self, layout: Layout, task: Task) -> Iterator[Text]:
        salvage = Salvage(self.salvage)
        logs = []
        for member in salvage.members(self, task.block_size, task.advance):
            text = self.text_of(member, layout)
            fingerprinter = Fingerprinter(offset=self.start)
            blocks = salvage.blocks(text.blocks, member.name)
            yield text._replace(blocks=fingerprinter.watch(blocks) if self.folder else blocks)
            logs.append((name_of(self, member.name), fingerprinter.result()))
        for warning in salvage.warnings():
            task.tally.warn(warning)
        if self.folder:
            with open(f"{self.folder}/seen-{self.number:09}-{self.start:020}", "wb") as file:
                pickle.dump((self.start, logs), file)


def fingerprints_in(folder: str) -> list[tuple[str, Fingerprint]]:
    """Return the name and the fingerprint of each log that tasks have read, in input order."""
    logs: list[tuple[str, list[Fingerprint]]] = []
    for saved in sorted(glob.glob("seen-*", root_dir=folder)):
        with open(os.path.join(folder, saved), "rb") as file:
            start, seen = pickle.load(file)
        for name, fingerprint in seen:
            if not start:
                logs.append((name, []))
            logs[-1][1].append(fingerprint)
    return [(name, joined(pieces)) for name, pieces in logs]
