"""Fingerprint the logs of a plain import inside the tasks, so that they are read only once."""

from collections.abc import Iterator
from typing import Any

import attrs

from mr_ingest.logs.fingerprints import Fingerprint, Fingerprinter, joined
from mr_ingest.logs.salvage import Salvage
from mrcore.seams import Layout, Split, Tally, Task, Text

_FINGERPRINTS = "fingerprints"


@attrs.define(slots=False, eq=False)
class WatchedSplit(Split):
    """Salvages a damaged archive if asked to, and reports its logs' fingerprints."""

    salvage: bool = False
    # The file's place in the input, if its fingerprints are wanted.
    number: int | None = None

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
            if self.number is not None:
                blocks = fingerprinter.watch(blocks)
            yield text._replace(blocks=blocks)
            logs.append((member.name, fingerprinter.result()))
        for warning in salvage.warnings():
            task.tally.warn(warning)
        if self.number is not None:
            task.tally.findings[_FINGERPRINTS, self.number, self.start] = logs


def fingerprints_in(tally: Tally) -> list[tuple[int, str, Fingerprint]]:
    """Return the file's number, the label and the fingerprint of each log that tasks have read."""
    logs: list[tuple[int, str, list[Fingerprint]]] = []
    for key in sorted(key for key in tally.findings if key[0] == _FINGERPRINTS):
        _, number, start = key
        for label, fingerprint in tally.findings[key]:
            if not start:
                logs.append((number, label, []))
            logs[-1][2].append(fingerprint)
    return [(number, label, joined(pieces)) for number, label, pieces in logs]
